"""Each oracle can fire, a fault that never fires is no pass, and planning is repeatable."""

import contextlib
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites import Controller, Steps, eventually
from lastrites.errors import BadInput, NotApplicable
from lastrites.explore.findings import read_baseline
from lastrites.explore.oracles import Violation
from lastrites.explore.plan import FAULT_KINDS, Plan
from lastrites.explore.planning import choose
from lastrites.explore.state import END, Reference
from lastrites.explore.trial import Rehearsal, Trial
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.stage import Stage
from lastrites.subject import KUBERNETES, Build

QUICK = replace(KUBERNETES, name="quick", quiet_seconds=0.05, retry_seconds=0.2)


@contextlib.contextmanager
def world(lab, script="exec sleep 600"):
    """A subject whose writes the test makes itself, through the proxy and under the subject's name."""
    lab.builds[QUICK.name] = Build(("sh",))
    with Stage(lab, QUICK) as stage:
        cluster = Cluster(stage)
        controller = Controller("quick", ["sh", "-c", script], lab.tap, ready=lambda: True)
        stage.closing.callback(controller.kill)
        controller.start()
        yield stage, cluster, Api(load_kubeconfig(cluster.plane.proxy.kubeconfig("quick")))


def life_cycle(stage, cluster, subject, mishap=lambda thing, subject: None):
    step = Steps(stage)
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
def rehearsals(lab):
    found = []
    for _ in range(2):
        with world(lab) as parts:
            found.append(Rehearsal(parts[0], linger=False).run(lambda parts=parts: life_cycle(*parts)))
    return found


def judge(lab, rehearsals, plan=None, script="exec sleep 600", **mishap):
    with world(lab, script) as parts:
        reference = Reference.learn([each["states"] for each in rehearsals])
        Trial(parts[0], plan, reference).run(lambda: life_cycle(*parts, **mishap))


def test_what_varies_is_masked_and_annotations_are_not(lab, rehearsals):
    reference = Reference.learn([each["states"] for each in rehearsals])
    assert reference.masked == {"create": ["ConfigMap: data.random"], "delete": [], END: []}
    assert reference.states["create"]["ConfigMap: metadata.annotations.seen"] == ["yes"]
    judge(lab, rehearsals)


def refuse_twice(thing, subject):
    for _ in range(2):
        with contextlib.suppress(Refused):
            subject.patch(CONFIG_MAP, "thing", {"data": {"not a key": ""}}, thing.namespace)
        Stage.current().wait(lambda: False, QUICK.retry_seconds)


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
def test_oracle_fires(lab, rehearsals, oracle):
    with pytest.raises(Violation) as raised:
        judge(lab, rehearsals, mishap=MISHAPS[oracle])
    assert raised.value.oracle == oracle


@pytest.mark.parametrize("script", ["echo 'Observed a panic: nil map'; exec sleep 600", "sleep 0.5; exit 2"])
def test_panic_is_found_whether_or_not_the_subject_survives_it(lab, rehearsals, script):
    with pytest.raises(Violation) as raised:
        judge(lab, rehearsals, script=script, mishap=lambda thing, subject: eventually(thing.gone, seconds=2))
    assert raised.value.oracle == "panic"


def test_planned_fault_fires_and_one_that_does_not_is_inconclusive(lab, rehearsals):
    suggested = [[Plan.from_json(plan) for plan in each["plans"]] for each in rehearsals]
    failed, lost = choose(suggested, ["fail", "lose-reply"], seed=0)
    assert (failed.verb, failed.resource, failed.fields) == ("PATCH", "configmaps", "metadata.annotations")
    judge(lab, rehearsals, lost)
    with pytest.raises(Violation, match=r"annotations\.seen is unset"):
        judge(lab, rehearsals, failed)
    with pytest.raises(NotApplicable, match="inconclusive"):
        judge(lab, rehearsals, replace(failed, nth=2))


plans = st.lists(st.builds(Plan, st.sampled_from(FAULT_KINDS), st.sampled_from("ab"), nth=st.integers(1, 9)))


@given(plans, plans, st.integers(), st.randoms())
def test_same_seed_gives_the_same_plans_however_the_runs_were_ordered(common, racy, seed, random):
    chosen = choose([common + racy, common], FAULT_KINDS, seed)
    assert chosen == choose([random.sample(common, len(common))] * 2, FAULT_KINDS, seed)
    assert len(chosen) == len(set(common))
    kinds = {each.kind for each in common}
    assert {each.kind for each in chosen[: len(kinds)]} == kinds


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
