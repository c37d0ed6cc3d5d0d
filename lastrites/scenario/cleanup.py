"""Removes what a scenario made, without waiting for any finalizer's owner."""

from collections.abc import Callable, Iterable

from lastrites.backends.plane import Plane
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import EVENT, NAMESPACE, SERVICE_ACCOUNT, Json, Kind
from lastrites.kube.removal import items_if_served, remove_all


def sweep(plane: Plane, namespace: str, kinds: Iterable[Kind], owns: Callable[[Kind, Json], bool]) -> None:
    api = plane.api
    with tolerating(404, 409):
        api.delete(NAMESPACE, namespace)  # first, so that nothing new can be made in it
    kinds = [kind for kind in dict.fromkeys([*kinds, SERVICE_ACCOUNT]) if kind not in (NAMESPACE, EVENT)]
    remove_all(
        api,
        lambda: [
            (kind, each)
            for kind in kinds
            for each in items_if_served(api, kind, namespace)
            if owns(kind, each)
        ],
    )
    if plane.sees_every_writer:
        # The namespace controller would take 5 s. Elsewhere it must, for the sake of kinds we never saw.
        api.send("DELETE", EVENT.path(namespace))
        with tolerating(404):
            api.update(NAMESPACE.manifest(namespace, spec={"finalizers": []}), "finalize")
