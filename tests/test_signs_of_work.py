"""What is no reason to wait: a gauge that stands still, a lost race, and a write that changes nothing."""

from lastrites.facts.entries import changes
from lastrites.facts.failures import races_lost
from lastrites.facts.metrics import Stopwatches, has_work, reconcile_errors
from lastrites.history.entries import Log, Write
from lastrites.history.history import History

LONGEST = "workqueue_longest_running_processor_seconds"


def test_the_gauge_of_a_queue_that_was_shut_down_shows_no_reconcile():
    watches = Stopwatches()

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
    assert not has_work(text)
    assert has_work(text + "controller_runtime_active_workers 1")


def test_a_lost_race_is_a_reconcile_that_ended_in_a_conflict():
    conflict = "the object has been modified"
    lines = [f"Failed to update: {conflict}", f"Reconciler error: {conflict}", "Reconciler error: forbidden"]
    logs = [Log(actor, each) for actor in ("ours", "another") for each in lines]
    assert races_lost(logs, "ours") == 1


def test_what_is_written_again_unchanged_at_each_start_is_no_change_for_a_sample():
    history = History()
    for name, version in (("crd", "5"), ("map", "6"), ("crd", "5"), ("map", "9"), ("map", "9")):
        write = Write("cluster", "ours", "PUT", "update", "v1", "things", name=name, code=200)
        write.resource_version = version
        history.record(write)
    assert [each.name for each in changes(history, {"ours"}, first_sample=2)] == ["map", "map"]
