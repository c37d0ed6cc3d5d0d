"""Each oracle can fire, a fault that never fires is no pass, and planning is repeatable."""

import contextlib
import json
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites import Installation, Program, eventually
from lastrites.environment.simulated.hardware import NODES
from lastrites.errors import BadInput, NotApplicable
from lastrites.explore.findings import read_baseline
from lastrites.explore.oracles import Violation
from lastrites.explore.plan import FAULT_KINDS, Plan, PlannedFault
from lastrites.explore.planning import agreed, in_order
from lastrites.explore.rehearsal import Rehearsal
from lastrites.explore.state import END, Reference, observe
from lastrites.explore.trial import Trial
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES, Build

QUICK = replace(KUBERNETES, name="quick", quiet_seconds=0.05, retry_seconds=0.2, builtin_controllers="none")


@contextlib.contextmanager
def quick_subject(environment, subject=QUICK, script="exec sleep 600"):
    """A subject whose writes the test makes itself, through the proxy and under the subject's name."""
    environment.builds[subject] = Build([Program("quick", ["sh", "-c", script], ready=lambda: True)])
    with ScenarioRun(environment, subject) as run:
        cluster = Cluster(run)
        environment.evict()  # the script differs from test to test
        Installation.of(run).start()
        yield run, cluster, Api(load_kubeconfig(cluster.plane.proxy.kubeconfig("quick")))


def life_cycle(run, cluster, subject, mishap=lambda thing, subject: None):
    step = run.steps
    with step("create"):
        random = cluster.unique("x")[::-1]
        thing = cluster.create(CONFIG_MAP.manifest("thing", data={"random": random}))
        with contextlib.suppress(Refused):
            subject.patch(
                CONFIG_MAP, "thing", {"metadata": {"annotations": {"seen": "yes"}}}, cluster.namespace
            )
        mishap(thing, subject)
    with step("delete"):
        thing.delete()
        eventually(thing.gone)


@pytest.fixture(scope="module")
def rehearsals(environment):
    found = []
    for _ in range(2):
        with quick_subject(environment) as parts:
            found.append(Rehearsal(parts[0]).perform(lambda parts=parts: life_cycle(*parts)))
    return found


def judge(environment, rehearsals, plan=None, script="exec sleep 600", **mishap):
    with quick_subject(environment, script=script) as parts:
        reference = Reference.learn(rehearsals)
        Trial(parts[0], Plan(plan) if plan else Plan(), reference).perform(
            lambda: life_cycle(*parts, **mishap)
        )


def test_what_varies_is_masked_and_annotations_are_not(environment, rehearsals):
    reference = Reference.learn(rehearsals)
    assert reference.masked == {"create": ["ConfigMap: data.random"], "delete": [], END: []}
    assert reference.states["create"]["ConfigMap: metadata.annotations.seen"] == ["yes"]
    judge(environment, rehearsals)


def test_which_node_or_address_was_assigned_is_no_difference(environment):
    def state(node, address):
        with quick_subject(environment) as (run, cluster, _):
            cluster.create(CONFIG_MAP.manifest("thing", data={"zone": node, "podIP": address}))
            return observe(run)

    first, second, *_ = NODES
    assert state(first, "198.18.0.1") == state(second, "198.18.0.2") != state("elsewhere", "198.18.0.2")


def test_whether_kubernetes_got_to_ask_for_a_volume_is_no_difference(environment):
    def state(annotation):
        with quick_subject(environment) as (run, cluster, _):
            cluster.create(CONFIG_MAP.manifest("thing", {"annotations": dict.fromkeys(annotation, "a")}))
            return observe(run)

    assert state([]) == state(["volume.kubernetes.io/storage-provisioner"]) != state(["other"])


def refuse_twice(thing, subject):
    for _ in range(2):
        with contextlib.suppress(Refused):
            subject.patch(CONFIG_MAP, "thing", {"data": {"not a key": ""}}, thing.namespace)
        thing.cluster.run.waiter.until(lambda: False, QUICK.retry_seconds)


MISHAPS = {
    "leak": lambda thing, subject: subject.create(
        CONFIG_MAP.manifest("extra", {"namespace": thing.namespace})
    ),
    "stuck": lambda thing, subject: thing.hold(),
    "differs": lambda thing, subject: thing.annotate("mark", "stale"),
    "never-converged": lambda thing, subject: eventually(thing.has("data", "ready"), seconds=0.1),
    "refused": refuse_twice,
}


@pytest.mark.parametrize("oracle", MISHAPS)
def test_oracle_fires(environment, rehearsals, oracle):
    with pytest.raises(Violation) as raised:
        judge(environment, rehearsals, mishap=MISHAPS[oracle])
    assert raised.value.oracle == oracle


def test_stuck_object_is_named_even_if_the_subject_ignores_canaries(environment, rehearsals):
    def ignored(name):
        raise WrongState("the canary is answered", [])

    def mishap(thing, subject):
        thing.cluster.run.liveness.canaries.append(ignored)
        thing.hold()

    with pytest.raises(Violation, match="ConfigMap thing is terminating") as raised:
        judge(environment, rehearsals, mishap=mishap)
    assert (raised.value.oracle, raised.value.about) == ("stuck", ["ConfigMap"])


@pytest.mark.parametrize(("pace", "finalizers"), [("quick", ["example.com/slow"]), ("patient", [])])
def test_reference_is_not_taken_while_the_subject_pauses(environment, pace, finalizers):
    with quick_subject(environment, replace(QUICK, retry_seconds=1.5)) as (run, cluster, subject):
        thing = cluster.create(CONFIG_MAP.manifest("thing", {"finalizers": finalizers}))
        job = cluster.create(CONFIG_MAP.manifest("clean-up"))

        def finish():
            subject.delete(CONFIG_MAP, job.name, cluster.namespace)
            with contextlib.suppress(Refused):
                subject.patch(CONFIG_MAP, thing.name, {"metadata": {"finalizers": None}}, cluster.namespace)

        def workload():
            with run.steps("delete"):
                thing.delete()
                threading.Timer(0.5, finish).start()

        learnt = Rehearsal(run, pace).perform(workload)
    assert learnt["states"]["delete"] == {"ConfigMap: deleted": 2}


@pytest.mark.parametrize("script", ["echo 'Observed a panic: nil map'; exec sleep 600", "sleep 0.5; exit 2"])
def test_panic_is_found_whether_or_not_the_subject_survives_it(environment, rehearsals, script):
    with pytest.raises(Violation) as raised:
        judge(
            environment,
            rehearsals,
            script=script,
            mishap=lambda thing, subject: eventually(thing.gone, seconds=2),
        )
    assert raised.value.oracle == "panic"


def test_planned_fault_fires_and_one_that_does_not_is_inconclusive(environment, rehearsals):
    suggested = agreed([[PlannedFault(**fault) for fault in each["faults"]] for each in rehearsals])
    (failed,), (lost,) = in_order(map(Plan, suggested), ["fail", "lose-reply"], seed=0)
    assert (failed.verb, failed.resource, failed.fields) == ("PATCH", "configmaps", "metadata.annotations")
    judge(environment, rehearsals, lost)
    with pytest.raises(Violation, match=r"annotations\.seen is unset"):
        judge(environment, rehearsals, failed)
    with pytest.raises(NotApplicable, match="inconclusive"):
        judge(environment, rehearsals, replace(failed, nth=2))


faults = st.lists(
    st.builds(PlannedFault, st.sampled_from(FAULT_KINDS), st.sampled_from("ab"), nth=st.integers(1, 9))
)


@given(faults, faults, st.integers(), st.randoms())
def test_same_seed_gives_the_same_plans_however_the_runs_were_ordered(common, racy, seed, random):
    def choose(*runs):
        return [fault for (fault,) in in_order(map(Plan, agreed(runs)), FAULT_KINDS, seed)]

    chosen = choose(common + racy, common)
    assert chosen == choose(random.sample(common, len(common)))
    assert len(chosen) == len(set(common))
    kinds = {each.kind for each in common}
    assert {each.kind for each in chosen[: len(kinds)]} == kinds
    # A plan that every run suggests by chance does not reorder the others of its kind.
    for kind in kinds:
        lucky = [each for each in choose(common + racy) if each.kind == kind and each in common]
        assert lucky == [each for each in chosen if each.kind == kind]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_baseline_is_a_findings_file_or_a_list_of_ids(tmp_path, encoding):
    (tmp_path / "known.txt").write_bytes("# why\r\na-leak  # upstream knows\r\n\r\n".encode(encoding))
    (tmp_path / "findings.json").write_bytes(
        json.dumps({"format": 1, "findings": [{"id": "a-leak"}]}).encode(encoding)
    )
    assert read_baseline(tmp_path / "known.txt") == read_baseline(tmp_path) == {"a-leak"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "findings": [', "not valid JSON"),
        ('{"format": 2, "findings": []}', "has format 2"),
        ('{"format": 1, "results": []}', "not a findings.json"),
        ("fine\nNot An Id", "line 2"),
    ],
)
def test_damaged_baseline_is_named(tmp_path, text, message):
    (tmp_path / "baseline").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_baseline(tmp_path / "baseline")
