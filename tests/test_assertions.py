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
from lastrites.kube.kinds import CONFIG_MAP, NAMESPACE, NODE
from lastrites.kube.watch import Watch
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.outcomes import Symptom, WrongState
from lastrites.scenario.stage import Stage, Unsettled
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


def test_never_waits_for_a_watch_that_lags(stage, thing):
    caught_up = threading.Event()
    stage.history.listeners.append(lambda entry: isinstance(entry, Revision) and caught_up.wait(1))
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
def test_symptom_is_final_only_where_the_bug_was_seen(stage, thing, seen):
    stage.bug_was_seen_here = seen
    thing.hold()
    thing.delete()
    waits, wait = [], stage.wait

    def recover_in_the_time_allowed(done, seconds):
        if seconds == 2 * stage.retry_seconds:
            waits.append(seconds)
            thing.cluster.plane.api.patch(
                CONFIG_MAP, "thing", {"metadata": {"finalizers": None}}, thing.namespace
            )
        return wait(done, seconds)

    stage.wait = recover_in_the_time_allowed
    if seen:
        with pytest.raises(Symptom):
            eventually(thing.gone, symptom=thing.terminating)
    else:
        eventually(thing.gone, symptom=thing.terminating)
    assert len(waits) == (not seen)


def test_silence_without_a_living_canary_is_an_error(stage, thing, monkeypatch):
    monkeypatch.setattr(timeouts, "ASSERTION", 0.2)
    stage.canaries.append(lambda name: thing.cluster.create(CONFIG_MAP.manifest(name)).gone)
    with pytest.raises(Unsettled, match="ignored a canary"):
        never(thing.gone)
    with pytest.raises(Unsettled, match="ignored a canary"):
        eventually(thing.gone, symptom=thing.live)


def test_subject_that_never_goes_quiet_is_an_error(stage, thing, monkeypatch):
    monkeypatch.setattr(timeouts, "ASSERTION", 0.5)
    stage.checks.append(lambda: thing.cluster.api.patch(CONFIG_MAP, "thing", {}, thing.namespace))
    with pytest.raises(Unsettled, match="never quiet"):
        settle()


def test_bait_may_be_taken_or_left(thing):
    behind_our_back(thing, state="bitten")
    assert provoked(thing.has("data", "state"))
    assert not provoked(thing.gone)


def test_condition_is_no_boolean(thing):
    with pytest.raises(TypeError, match="use eventually"):
        assert thing.gone


def test_dropped_watch_resumes_with_nothing_missed(sandbox, thing):
    watch, dropped = sandbox.recorder.watches[CONFIG_MAP], set()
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


def test_expired_watch_is_an_error_and_never_a_pass(stage, sandbox, thing, monkeypatch):
    # The API server's cache of a kind begins with its CRD, so it has nothing as old as version 1.
    sandbox.plane.install_crds(provider_crds("v1beta2"))
    monkeypatch.setattr(Watch, "snapshot", lambda watch: ([], "1"))
    sandbox.watch(FAKE_MACHINE)
    with pytest.raises(LastritesError, match=r"history of fakemachines has a gap.*too old"):
        stage.wait(lambda: False, timeouts.ASSERTION)
    with pytest.raises(LastritesError, match="has a gap"):
        never(thing.gone)


def test_clean_up_ignores_finalizers_and_spares_bystanders(lab):
    with Stage(lab, KUBERNETES) as stage:
        cluster = Cluster(stage)
        api = cluster.plane.api
        cluster.create(CONFIG_MAP.manifest("held")).hold()
        node = cluster.create(NODE.manifest("any-name"))
        node.hold()
        api.create(NODE.manifest("bystander"))
        settle()
        assert [each.name for each in cluster.objects(NODE)] == ["any-name"]
    assert api.get(NAMESPACE, cluster.namespace) is None
    assert api.items(CONFIG_MAP, cluster.namespace) == []
    assert [each["metadata"]["name"] for each in api.items(NODE)] == ["bystander"]
    api.delete(NODE, "bystander")


def test_refused_object_gives_the_servers_reason(sandbox):
    with pytest.raises(Refused, match="Invalid value"):
        sandbox.create(CONFIG_MAP.manifest("Not A Name"))
