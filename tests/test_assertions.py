"""Each kind of assertion, against a real API server: that it can pass, and that it can fail."""

import contextlib
import socket
import threading

import pytest

from fakes.providers import FAKE_MACHINE, provider_crds
from lastrites import eventually, never, provoked, settle, timeouts
from lastrites.errors import LastritesError
from lastrites.history.entries import Revision
from lastrites.kube.api import Refused
from lastrites.kube.kinds import CONFIG_MAP, CRD, NAMESPACE, NODE, Kind
from lastrites.kube.watch import Watch
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.liveness import Liveness, Unsettled
from lastrites.scenario.outcomes import Symptom, WrongState
from lastrites.scenario.run import ScenarioRun
from lastrites.scenario.vacuity import conclude
from lastrites.subject import KUBERNETES


@pytest.fixture
def thing(sandbox):
    return sandbox.create(CONFIG_MAP.manifest("thing"))


def behind_our_back(thing, **data):
    thing.cluster.plane.api.patch(CONFIG_MAP, thing.name, {"data": data}, thing.namespace)


def test_never_catches_a_state_that_lasted_one_revision(thing):
    wrong = thing.has("data", "state", value="wrong")
    never(wrong)
    behind_our_back(thing, state="wrong")
    behind_our_back(thing, state="right")
    with pytest.raises(WrongState, match=r'data\.state is "wrong"') as raised:
        never(wrong)
    assert not isinstance(raised.value, Symptom)


def test_never_waits_for_a_watch_that_lags(run, thing):
    caught_up = threading.Event()
    run.history.listeners.append(lambda entry: isinstance(entry, Revision) and caught_up.wait(1))
    behind_our_back(thing, state="stalls the watch")
    behind_our_back(thing, state="wrong")
    with pytest.raises(WrongState):
        never(thing.has("data", "state", value="wrong"))
    caught_up.set()


def test_eventually_sees_a_passing_state_but_not_one_from_before_the_last_wait(thing):
    for state in ("first", "second"):
        behind_our_back(thing, state=state)
    eventually(thing.has("data", "state", value="first"))
    eventually(thing.has("data", "state", value="second"))
    with pytest.raises(WrongState):
        eventually(thing.has("data", "state", value="first"), seconds=0.1)


def test_timeout_is_never_a_symptom(thing):
    with pytest.raises(WrongState) as raised:
        eventually(thing.gone, symptom=thing.terminating, seconds=0.1)
    assert not isinstance(raised.value, Symptom)


def test_object_that_never_existed_is_not_gone(sandbox):
    with pytest.raises(WrongState, match="has never existed"):
        eventually(sandbox.object(CONFIG_MAP, "misspelt").gone, seconds=0.1)


def test_handle_keeps_to_its_own_object_when_the_name_is_reused(sandbox, thing):
    thing.delete()
    successor = sandbox.create(CONFIG_MAP.manifest("thing"))
    eventually(thing.gone & successor.live & sandbox.object(CONFIG_MAP, "thing").live)
    never(successor.gone)


@pytest.mark.parametrize("seen", [True, False])
def test_symptom_is_final_only_where_the_bug_was_seen(run, thing, seen):
    run.remarks.bug_was_seen_here = seen
    thing.hold()
    thing.delete()
    waits, wait = [], run.waiter.until

    def recover_in_the_time_allowed(done, seconds):
        if seconds == 2 * run.liveness.retry_seconds:
            waits.append(seconds)
            thing.cluster.plane.api.patch(
                CONFIG_MAP, "thing", {"metadata": {"finalizers": None}}, thing.namespace
            )
        return wait(done, seconds)

    run.waiter.until = recover_in_the_time_allowed
    if seen:
        with pytest.raises(Symptom):
            eventually(thing.gone, symptom=thing.terminating)
    else:
        eventually(thing.gone, symptom=thing.terminating)
    assert len(waits) == (not seen)


def test_a_subject_in_back_off_is_given_all_the_seconds_that_were_named(run, thing, monkeypatch):
    monkeypatch.setattr(Liveness, "retry_seconds", 0.01)
    thing.hold()
    thing.delete()
    let_go = [CONFIG_MAP, "thing", {"metadata": {"finalizers": None}}, thing.namespace]
    threading.Timer(1.5, thing.cluster.plane.api.patch, let_go).start()
    eventually(thing.gone, symptom=thing.terminating, seconds=90)
    with pytest.raises(Symptom):
        eventually(thing.live, symptom=thing.gone, seconds=0.1)


def test_conditions_of_which_none_is_evaluated_make_no_pass(run, thing):
    _ = thing.gone
    with pytest.raises(LastritesError, match=r"checks none of its conditions.*ConfigMap thing is gone"):
        conclude(run)


def test_what_may_be_meant_passes_with_a_warning(run, sandbox, thing):
    def warnings():
        run.remarks.warnings.clear()
        conclude(run)
        return "\n".join(run.remarks.warnings)

    assert "calls neither eventually() nor never()" in warnings()
    eventually(thing.live)
    assert not warnings()
    fault = sandbox.refuse("delete", CONFIG_MAP)
    assert "a fault never fired: refuse delete of configmaps" in warnings()
    provoked(fault.fired | sandbox.object(CONFIG_MAP, "optional").exists | thing.live)
    assert not warnings()
    never(sandbox.object(CONFIG_MAP, "thign").exists)
    assert "ConfigMap thign was never seen" in warnings()
    _ = thing.gone
    assert "`ConfigMap thing is gone` was never checked" in warnings()


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda thing: thing.has("metadata.name"), r"write has\('metadata', 'name'\)"),
        (lambda thing: thing.has("status", "phase"), "no ConfigMap has a field 'status'"),
        (lambda thing: thing.cluster.object(Kind("v1", "Configmap", "configmaps"), "x"), "serves no"),
        (lambda thing: thing.has_condition("Ready", True), "a string is needed"),
        (lambda thing: never([thing.gone]), "combine them"),
        (lambda thing: eventually(thing.live, symptom=True), "not this bool"),
        (lambda thing: eventually(thing.live, seconds="1"), "must be a number"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused(thing, misuse, complaint):
    eventually(~thing.has("binaryData"))
    with pytest.raises((LastritesError, TypeError, ValueError), match=complaint):
        misuse(thing)


def test_silence_without_a_living_canary_is_an_error(run, thing, monkeypatch):
    monkeypatch.setattr(timeouts, "ASSERTION", 0.2)
    run.liveness.canaries.append(lambda name: thing.cluster.create(CONFIG_MAP.manifest(name)).gone)
    with pytest.raises(Unsettled, match="ignored a canary"):
        never(thing.gone)
    with pytest.raises(Unsettled, match="ignored a canary"):
        eventually(thing.gone, symptom=thing.live)


def test_subject_that_never_goes_quiet_is_an_error(run, thing, monkeypatch):
    monkeypatch.setattr(timeouts, "ASSERTION", 0.5)
    run.waiter.health_checks.append(lambda: thing.cluster.api.patch(CONFIG_MAP, "thing", {}, thing.namespace))
    with pytest.raises(Unsettled, match="never quiet"):
        settle()


def test_subject_may_be_provoked_or_not(thing):
    behind_our_back(thing, state="reacted")
    assert provoked(thing.has("data", "state"))
    assert not provoked(thing.gone)


def test_condition_is_no_boolean(thing):
    with pytest.raises(TypeError, match="use eventually"):
        assert thing.gone


def test_dropped_watch_resumes_with_nothing_missed(sandbox, thing):
    watch, dropped = sandbox.recorder.watches[CONFIG_MAP, sandbox.namespace], set()
    for number in range(30):
        if number % 5 == 0 and (response := watch._response):
            _drop(response)
            dropped.add(response)
        behind_our_back(thing, count=str(number))
    settle()
    counts = [each.object.get("data", {}).get("count") for each in sandbox.history.revisions(thing.key)]
    assert counts == [None, *map(str, range(30))]
    assert dropped
    assert watch._response not in dropped


def _drop(response):
    """Cut the connection beneath TLS. Shutting the TLS socket itself would hand its reader raw bytes."""
    # It may still be down from the last time.
    with contextlib.suppress(OSError, AttributeError):
        socket.socket.shutdown(response.connection.sock, socket.SHUT_RDWR)


def test_expired_watch_is_an_error_and_never_a_pass(run, sandbox, thing, monkeypatch):
    # The API server's cache of a kind begins with its CRD, so it has nothing as old as version 1.
    sandbox.plane.install_crds(provider_crds("v1beta2"))
    monkeypatch.setattr(Watch, "snapshot", lambda watch: ([], "1"))
    sandbox.watch(FAKE_MACHINE)
    with pytest.raises(LastritesError, match=r"history of fakemachines has a gap.*too old"):
        run.waiter.until(lambda: False, timeouts.ASSERTION)
    with pytest.raises(LastritesError, match="has a gap"):
        never(thing.gone)


def test_a_watch_that_expires_after_it_has_run_is_a_gap_too(run, sandbox, thing):
    watch = sandbox.recorder.watches[CONFIG_MAP, sandbox.namespace]
    watch._has_run, watch._events = (
        True,
        lambda: [{"type": "ERROR", "object": {"code": 410, "message": "too old"}}],
    )
    with pytest.raises(LastritesError, match=r"history of configmaps has a gap.*too old"):
        run.waiter.until(lambda: _drop(watch._response), timeouts.ASSERTION)


def test_a_change_to_a_crd_is_no_gap_in_the_history(run, sandbox):
    kind, api = Kind("fruit.example/v1", "Press", "presses"), sandbox.plane.api
    first = {"name": "v1", "storage": True, "served": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [first]}
    crd = sandbox.create(CRD.manifest("presses.fruit.example", spec=spec))
    sandbox.plane._await_served(crd.latest)
    press = sandbox.create(kind.manifest("cider"))
    watch, back = sandbox.recorder.watches[kind, sandbox.namespace], threading.Event()
    events, away = watch._events, threading.Event()
    watch._events = lambda: away.set() or (back.wait() and events())

    crd.patch({"spec": {"versions": [first, first | {"name": "v2", "storage": False}]}})
    assert run.waiter.until(away.is_set, timeouts.scaled(timeouts.ASSERTION))
    for colour in ("red", "green"):
        api.patch(kind, "cider", {"metadata": {"labels": {"colour": colour}}}, sandbox.namespace)
    api.create(kind.manifest("brief", {"namespace": sandbox.namespace}))
    api.delete(kind, "brief", sandbox.namespace)
    crd.patch({"spec": {"versions": [first | {"served": False}, first | {"name": "v2", "storage": False}]}})
    timeouts.poll(lambda: not api.get(kind, "cider", sandbox.namespace), 20, lambda: "v1 is still served")
    back.set()

    eventually(sandbox.object(kind, "brief").gone)
    colours = [each.metadata.get("labels").get("colour") for each in run.history.revisions(press.key)]
    assert colours == [None, "red", "green"]

    back.clear()  # it is also away when the CRD takes the object with it
    away.clear()
    crd.patch({"spec": {"versions": [first, first | {"name": "v2", "storage": False}]}})
    assert run.waiter.until(away.is_set, timeouts.scaled(timeouts.ASSERTION))
    crd.delete()
    eventually(crd.gone)
    back.set()
    eventually(press.gone)
    settle()


def test_clean_up_ignores_finalizers_and_spares_bystanders(environment):
    with ScenarioRun(environment, KUBERNETES) as run:
        cluster = Cluster(run)
        api = cluster.plane.api
        cluster.create(CONFIG_MAP.manifest("held")).hold()
        node = cluster.create(NODE.manifest("any-name"))
        node.hold()
        api.create(NODE.manifest("bystander"))
        cluster.create(NAMESPACE.manifest("tenant"))
        settle()
        assert [each.name for each in cluster.objects(NODE)] == ["any-name"]
    assert api.get(NAMESPACE, cluster.namespace) is None
    assert api.get(NAMESPACE, "tenant") is None
    assert api.items(CONFIG_MAP, cluster.namespace) == []
    assert [each["metadata"]["name"] for each in api.items(NODE)] == ["bystander"]
    api.delete(NODE, "bystander")


def test_refused_object_gives_the_servers_reason(sandbox):
    with pytest.raises(Refused, match="Invalid value"):
        sandbox.create(CONFIG_MAP.manifest("Not A Name"))
