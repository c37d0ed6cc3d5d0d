"""Removes what a scenario made, without waiting for any finalizer's owner."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lastrites import timeouts
from lastrites.environment.control_plane import Capability
from lastrites.environment.simulated import storage
from lastrites.facts.objects import controller_finalizers
from lastrites.history.entries import Key, Write
from lastrites.history.history import History
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import CRD, EVENT, NAMESPACE, SERVICE_ACCOUNT, Json, Kind
from lastrites.kube.removal import items_if_served, remove_all, remove_by_force
from lastrites.names import NAMESPACE_PREFIX
from lastrites.scenario.recorder import Recorder

_AT_ONCE, _NAMED = 4, 5
_CREATED = 201
_POLL_SECONDS = 0.2  # this is someone's API server


def sweep(recorder: Recorder, history: History) -> list[str]:
    """Returns a warning for each finalizer of a controller's that it had to strip."""
    plane, api = recorder.plane, recorder.plane.api
    stripped: dict[str, set[Key]] = defaultdict(set)
    recorder.close()
    plane.check()
    writes = [each for each in history.entries if isinstance(each, Write) and each.cluster == plane.name]
    made = _namespaces_made(recorder, writes)
    namespaces = [recorder.namespace, *made]
    for namespace in namespaces:
        with tolerating(404, 409):
            api.delete(NAMESPACE, namespace)  # first, so that nothing new can be made in it
        plane.detach_volumes(namespace)
        with tolerating(404):
            api.delete(SERVICE_ACCOUNT, "default", namespace)
    watched = {*recorder.watches, *((SERVICE_ACCOUNT, each) for each in namespaces)}
    spared = (NAMESPACE, EVENT)
    scopes = [each for each in watched if each[0] not in spared]

    def must_go(kind: Kind, found: Json) -> bool:
        return not (kind == CRD and found["metadata"]["name"] in plane.crds) and plane.may_remove(found)

    def remove(api: Api, kind: Kind, found: Json) -> None:
        key = recorder.key(kind, found["metadata"]["name"], found["metadata"].get("namespace"))
        taken = controller_finalizers({"metadata": {"finalizers": remove_by_force(api, kind, found)}})
        for each in taken - storage.FINALIZERS if plane.can(Capability.SEE_EVERY_WRITE) else taken:
            stripped[each].add(key)

    def try_to_remove(kind: Kind, found: Json) -> None:
        with suppress(Refused):  # the passes below try again, and say what is in the way
            if must_go(kind, found):
                remove(api, kind, found)

    def left_in(scope: tuple[Kind, str]) -> list[tuple[Kind, Json]]:
        found = filter(recorder.owns, items_if_served(api, *scope))
        return [(scope[0], each) for each in found if must_go(scope[0], each)]

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        # What the watches saw needs no list, so usually one pass of lists only confirms that it is gone.
        seen = [each for each in list(recorder.present.values()) if each[0] not in spared]
        list(pool.map(lambda each: try_to_remove(*each), seen))
        remove_all(api, lambda: [each for left in pool.map(left_in, scopes) for each in left], remove)
    if plane.can(Capability.SEE_EVERY_WRITE):
        # The namespace controller would take 5 s. Elsewhere it must, for the sake of kinds we never saw.
        for namespace in namespaces:
            api.send("DELETE", EVENT.path(namespace))
            with tolerating(404):
                api.update(NAMESPACE.manifest(namespace, spec={"finalizers": []}), "finalize")
    else:
        _await_gone(api, made)
    return [_warning(finalizer, sorted(keys)) for finalizer, keys in sorted(stripped.items())]


def _warning(finalizer: str, keys: list[Key]) -> str:
    more = f" and {len(keys) - _NAMED} more" if len(keys) > _NAMED else ""
    holders = ", ".join(map(str, keys[:_NAMED])) + more
    return f"clean-up had to strip {finalizer} from {holders}, so what that finalizer stands for may be left"


def _namespaces_made(recorder: Recorder, writes: list[Write]) -> list[str]:
    created = {each.name for each in writes if each.resource == NAMESPACE.plural and each.code == _CREATED}
    present = (
        found["metadata"]["name"] for kind, found in list(recorder.present.values()) if kind == NAMESPACE
    )
    scenario_id, plane = recorder.namespace.removeprefix(NAMESPACE_PREFIX), recorder.plane
    names = sorted((created | {each for each in present if scenario_id in each}) - {recorder.namespace})
    return [
        each for each in names if not (found := plane.api.get(NAMESPACE, each)) or plane.may_remove(found)
    ]


def _await_gone(api: Api, namespaces: list[str]) -> None:
    """The next scenario's subject may want the same name."""

    def left() -> list[str]:
        return [each for each in namespaces if api.get(NAMESPACE, each)]

    def gone() -> bool:
        if remaining := left():
            time.sleep(_POLL_SECONDS)
        return not remaining

    timeouts.poll(
        gone, timeouts.CLEAN_UP, lambda: f"clean-up could not remove the Namespace {', '.join(left())}"
    )
