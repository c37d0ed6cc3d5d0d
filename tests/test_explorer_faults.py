"""Each fault catches the flaw that it is for, and spares the same controller without that flaw."""

import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp.test_utils import make_mocked_request

from lastrites import Build, Cluster, Operator, Program, eventually, life_cycle
from lastrites.errors import NotApplicable
from lastrites.explore.oracles import Violation
from lastrites.explore.plan import FAULT_KINDS, ON_WRITES, Plan, PlannedFault
from lastrites.explore.rehearsal import Rehearsal
from lastrites.explore.state import Reference
from lastrites.explore.trial import Trial
from lastrites.kube.kinds import CONFIG_MAP, SECRET
from lastrites.kube.watch import Watch
from lastrites.names import NUDGE
from lastrites.proxy.stale_reads import Rewind
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES

CONTROLLER = Path(__file__).with_name("informer_controller.py")
SAMPLE = CONFIG_MAP.manifest("sample", {"labels": {"sample": "yes"}}, data={"size": "small"})
SUBJECT = replace(
    KUBERNETES,
    name="informer",
    quiet_seconds=0.15,
    retry_seconds=0.5,
    timeout_seconds=5,
    builtin_controllers="none",
    reconciled=lambda sample: sample.has("metadata", "annotations", "ready"),
)


class Explored:
    """One variant of the controller, which has been through its workload without faults."""

    def __init__(self, environment, flaw, workload=life_cycle):
        self._environment, self._flaw, self._workload = environment, flaw, workload
        with self._running() as (run, workload):
            self._learnt = Rehearsal(run).perform(workload)

    def faults(self, kind, **fields):
        suggested = (each for each in self._learnt["faults"] if each["kind"] == kind)
        suggested = (each for each in suggested if ("then_delete" in each) == ("then_delete" in fields))
        return [PlannedFault(**each) for each in suggested if fields.items() <= each.items()]

    def outcome(self, *faults, **how):
        reference = Reference.learn([self._learnt | {"lateness": 0}])
        with self._running() as (run, workload):
            try:
                self.trial = Trial(run, Plan(*faults), reference, self._learnt["deletes"])
                self.trial.perform(workload, **how)
            except Violation as violation:
                return " ".join([violation.oracle, *violation.about])
        return "clean"

    @contextmanager
    def _running(self):
        command = [sys.executable, str(CONTROLLER), "{namespace}", self._flaw]
        self._environment.builds[SUBJECT] = Build([Program(SUBJECT.name, command)], samples=[SAMPLE])
        self._environment.evict()
        with ScenarioRun(self._environment, SUBJECT) as run:
            operator = Operator(Cluster(run))
            yield run, lambda: self._workload(operator, run.steps)


@pytest.fixture(scope="module")
def correct(environment, tmp_path_factory):
    changed = tmp_path_factory.mktemp("changed") / "large.yaml"
    changed.write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: sample}, data: {size: large}}")
    return Explored(environment, "none", lambda operator, step: life_cycle(operator, step, changed))


def test_rewind_shows_harm_that_heals_unless_the_controller_checks_the_uid(environment, correct):
    by_name = Explored(environment, "by-name")
    (rewind,) = by_name.faults("rewind", moment="terminating", step="it is created again under the same name")
    assert by_name.outcome(rewind) == "harm Secret"
    assert "on any version" in by_name.trial.needs
    assert correct.outcome(rewind) == "clean"
    with pytest.raises(
        NotApplicable, match="no list of configmaps that an API server may answer with the past"
    ):
        Explored(environment, "consistent").outcome(rewind)


@pytest.mark.parametrize(
    ("verb", "query", "aged"),
    [
        ("list", "resourceVersion=0&limit=500", True),
        ("list", "resourceVersion=5", True),
        ("list", "resourceVersion=5&resourceVersionMatch=NotOlderThan&limit=9", True),
        ("list", "", False),
        ("list", "resourceVersion=&limit=500", False),
        ("list", "resourceVersion=11", False),
        ("list", "resourceVersion=5&limit=9", False),
        ("list", "resourceVersion=5&resourceVersionMatch=Exact", False),
        ("watch", "watch=true&sendInitialEvents=true", False),
    ],
)
def test_rewind_ages_only_a_list_that_accepts_the_past(verb, query, aged):
    rewind, asked = Rewind("10"), make_mocked_request("GET", f"/api/v1/pods?{query}")
    sent = rewind.redirect(verb, asked)
    assert sent.query["resourceVersion"] == "10" if aged else sent is asked
    assert ("serves no streaming lists" in rewind.needs) == (verb == "watch")


def test_a_crash_before_a_write_shows_what_a_failure_and_a_later_crash_do_not(environment, correct):
    notes_first = Explored(environment, "notes-first")
    (crash,) = notes_first.faults("crash-before", verb="POST", step="the sample is created")
    assert notes_first.outcome(crash, probing=True) == "differs Secret"
    assert correct.outcome(crash) == notes_first.outcome(replace(crash, kind="crash")) == "clean"


@pytest.mark.parametrize("kind", ["crash", pytest.param("lose-reply", marks=pytest.mark.long)])
def test_a_deletion_straight_after_a_fault_shows_a_leak_that_the_retry_would_hide(environment, correct, kind):
    late = Explored(environment, "records-late")
    (fault,) = late.faults(kind, verb="POST", then_delete=True)
    assert late.outcome(fault) == "leak Secret"
    assert correct.outcome(fault) == late.outcome(replace(fault, then_delete=False)) == "clean"


@pytest.mark.long
def test_a_correct_controller_survives_a_deletion_after_every_fault(correct):
    faults = [each for kind in FAULT_KINDS for each in correct.faults(kind, then_delete=True)]
    kinds = {*ON_WRITES, "stale-watch", "miss", "rewind", "recreate", "recreate-held"}
    assert {each.kind for each in faults} == kinds
    assert {str(each): correct.outcome(each) for each in faults} == dict.fromkeys(map(str, faults), "clean")


def test_a_retry_that_is_minutes_away_is_not_called_never_converged(environment):
    slow = Explored(environment, "slow-retry")
    (failure,) = slow.faults("fail", verb="POST", step="the sample is created")
    assert slow.outcome(failure, probing=True) == "undecided"


def test_rewind_to_another_spec_spares_a_controller_that_comes_back_to_the_present(correct):
    (rewind,) = correct.faults("rewind", moment="spec", step="it is changed back")
    assert (rewind.nth, correct.outcome(rewind)) == (2, "clean")


def test_miss_catches_a_controller_that_must_see_every_event(environment, correct):
    events_only = Explored(environment, "events-only")
    (miss,) = events_only.faults("miss", step="it is deleted")
    assert events_only.outcome(miss) == "leak Secret"
    assert correct.outcome(miss) == "clean"


@pytest.mark.parametrize("habit", ["none", "backs-off"])
def test_miss_hides_the_state_between_two_steps(environment, habit):
    seen = set()

    def workload(operator, step):
        with step("create"):
            sample = operator.create()
        for size in ("large", "huge"):
            with step(size):
                sample.patch({"data": {"size": size}})
        with step("delete"):
            history = operator.cluster.history
            secret = operator.cluster.object(SECRET, sample.name)
            seen.clear()
            seen.update(each.metadata["annotations"]["size"] for each in history.revisions(secret.key))
            sample.delete()
            eventually(secret.gone)

    explored = Explored(environment, habit, workload)
    assert seen == {"small", "large", "huge"}
    assert explored.outcome(*explored.faults("miss", step="large")) == "clean"
    assert seen == {"small", "huge"}


def test_delete_after_catches_a_finalizer_that_comes_late(environment, correct):
    late = Explored(environment, "late-finalizer")
    (early,) = late.faults("delete-after", verb="POST")
    assert late.outcome(early) == "leak Secret"
    assert correct.outcome(early) == "clean"


@pytest.mark.long
def test_a_kind_that_is_kept_on_purpose_is_no_leak_after_an_extra_deletion(environment, monkeypatch):
    monkeypatch.setitem(globals(), "SUBJECT", replace(SUBJECT, keeps=("Secret",)))
    late = Explored(environment, "late-finalizer")
    assert late.outcome(*late.faults("delete-after", verb="POST")) == "clean"


@pytest.mark.parametrize(("released", "outcome"), [(True, "clean"), (False, "stuck Secret")])
def test_finalizer_may_protect_an_object_for_as_long_as_it_is_in_use(environment, released, outcome):
    def workload(operator, step):
        cluster = operator.cluster
        with step("create"):
            flavor = cluster.create(SECRET.manifest("flavor", {"finalizers": ["example.com/in-use"]}))
            cluster.create(CONFIG_MAP.manifest("queue"))
            sample = operator.create()

        def release(change, found):
            if released and (change, found["metadata"]["name"]) == ("DELETED", "queue"):
                cluster.plane.api.patch(
                    SECRET, flavor.name, {"metadata": {"finalizers": None}}, flavor.namespace
                )

        cluster.run.lifetime.callback(Watch(cluster.plane.api, CONFIG_MAP, release, cluster.namespace).close)
        with step("use"):
            cluster.create(CONFIG_MAP.manifest("most"))
        with step("delete"):
            sample.delete()
            eventually(sample.gone)

    explored = Explored(environment, "none", workload)
    assert explored.outcome(*explored.faults("recreate", name="flavor")) == outcome


def test_the_life_cycle_goes_on_with_a_sample_that_a_fault_has_made_again(correct):
    (fault,) = correct.faults("recreate", resource="ConfigMap", name="sample-<id>")
    assert correct.outcome(fault) == "clean"


def test_an_error_that_a_fault_causes_is_left_to_the_oracles(environment, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "SUBJECT", replace(SUBJECT, reconciled=None))
    explored = Explored(environment, "none")
    assert explored.outcome(explored.faults("lose-reply", step="the sample is created")[-1]) == "clean"
    assert NUDGE not in str([each.object for each in explored.trial.run.history.latest()])
