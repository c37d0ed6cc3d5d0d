"""Removes what a scenario made, without waiting for any finalizer's owner."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lastrites.backends.plane import Plane
from lastrites.kube.api import Refused, tolerating
from lastrites.kube.kinds import EVENT, NAMESPACE, SERVICE_ACCOUNT, Json, Kind
from lastrites.kube.removal import items_if_served, remove_all, remove_by_force
from lastrites.scenario.recorder import Recorder

_AT_ONCE = 4


def sweep(plane: Plane, namespace: str, recorder: Recorder) -> None:
    api = plane.api
    with tolerating(404, 409):
        api.delete(NAMESPACE, namespace)  # first, so that nothing new can be made in it
    with tolerating(404):
        api.delete(SERVICE_ACCOUNT, "default", namespace)
    kinds = [each for each in {*recorder.watches, SERVICE_ACCOUNT} if each not in (NAMESPACE, EVENT)]

    def try_to_remove(kind: Kind, found: Json) -> None:
        with suppress(Refused):  # the passes below try again, and say what is in the way
            remove_by_force(api, kind, found)

    def left_of(kind: Kind) -> list[tuple[Kind, Json]]:
        return [(kind, each) for each in items_if_served(api, kind, namespace) if recorder.owns(kind, each)]

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        # What the watches saw needs no list, so usually one pass of lists only confirms that it is gone.
        seen = [each for each in list(recorder.present.values()) if each[0] in kinds]
        list(pool.map(lambda each: try_to_remove(*each), seen))
        remove_all(api, lambda: [each for left in pool.map(left_of, kinds) for each in left])
    if plane.sees_every_writer:
        # The namespace controller would take 5 s. Elsewhere it must, for the sake of kinds we never saw.
        api.send("DELETE", EVENT.path(namespace))
        with tolerating(404):
            api.update(NAMESPACE.manifest(namespace, spec={"finalizers": []}), "finalize")
