"""What is no reason to wait: a gauge that stands still, a lost race, and a write that changes nothing."""

from lastrites.facts.entries import changes
from lastrites.facts.failures import failures, harmless_errors
from lastrites.facts.metrics import WorkQueues, reconcile_errors
from lastrites.history.entries import Key, Log, Write
from lastrites.history.history import History

LONGEST = "workqueue_longest_running_processor_seconds"


def test_the_gauge_of_a_queue_that_was_shut_down_shows_no_reconcile():
    watches = WorkQueues()

    def read(now, busy):
        return watches.running(f'{LONGEST}{{name="shut"}} 5.01\n{LONGEST}{{name="busy"}} {busy}\n', now)

    assert read(0, 0.4) == [5.01, 0.4]
    assert read(0.3, 0.4) == [5.01, 0.4]  # between two of its ticks
    assert read(1.1, 1.4) == [1.4]
    assert read(1.6, 0) == []


def test_only_whole_names_of_series_count():
    text = (
        "# HELP workqueue_depth Depth\n# TYPE a_reconcile_errors_total counter\n"
        'a_reconcile_errors_total{controller="queue"} 2\na_reconcile_errors_total_created 9\n'
        'a_workqueue_depth{name="a b"} 0\nworkqueue_depth_limit 7\n'
    )
    assert reconcile_errors(text) == {'a_reconcile_errors_total{controller="queue"}': 2}
    assert not WorkQueues().have_work(text, 0)
    assert WorkQueues().have_work(text + "controller_runtime_active_workers 1", 0)


def test_what_stays_in_a_queue_that_was_shut_down_is_no_work():
    queues = WorkQueues()
    shut = f'{LONGEST}{{name="shut"}} 0.3\nworkqueue_depth{{name="shut",priority="0"}} 1\n'
    assert queues.have_work(shut, 0)
    assert not queues.have_work(shut, 1.1)
    waiting = f'{LONGEST}{{name="next"}} 0\nworkqueue_depth{{name="next"}} 1\n'
    assert queues.have_work(shut + waiting, 1.2)
    assert queues.have_work(shut + waiting, 9)


def test_a_reconcile_that_ended_in_a_conflict_or_before_the_sample_came_is_harmless():
    conflict = "the object has been modified"
    lines = [f"Failed to update: {conflict}", f"Reconciler error: {conflict}", "Reconciler error: forbidden"]
    history = History()
    for actor in ("ours", "another"):
        for each in lines:
            history.record(Log(actor, each))
    assert harmless_errors(history.entries, "ours", sample_came=2) == 1
    assert harmless_errors(history.entries, "ours", sample_came=3) == 2


def test_making_a_thing_twice_is_a_lost_race_whose_line_still_counts_as_a_failure():
    history, sample = History(), Key("cluster", "example.com", "Queue", "default", "sample")
    history.record(Log("ours", 'ERROR Reconciler error {"error": "jobs \\"sample\\" already exists"}'))
    assert harmless_errors(history.entries, "ours", sample_came=0) == 1
    assert [each.is_about_the_sample for each in failures(history, ["ours"], sample, 0)] == [True]


def test_what_is_written_again_unchanged_at_each_start_is_no_change_for_a_sample():
    history = History()
    for name, version in (("crd", "5"), ("map", "6"), ("crd", "5"), ("map", "9"), ("map", "9")):
        write = Write("cluster", "ours", "PUT", "update", "v1", "things", name=name, code=200)
        write.resource_version = version
        history.record(write)
    assert [each.name for each in changes(history, {"ours"}, first_sample=2)] == ["map", "map"]
