"""Removes what a scenario made, without waiting for any finalizer's owner."""

from collections.abc import Callable, Iterable

from lastrites import timeouts
from lastrites.backends.plane import Plane
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import EVENT, NAMESPACE, SERVICE_ACCOUNT, Json, Kind


def sweep(plane: Plane, namespace: str, kinds: Iterable[Kind], owns: Callable[[Kind, Json], bool]) -> None:
    api = plane.api
    with tolerating(404, 409):
        api.delete(NAMESPACE, namespace)  # first, so that nothing new can be made in it
    kinds = [kind for kind in dict.fromkeys([*kinds, SERVICE_ACCOUNT]) if kind != NAMESPACE]
    obstacles: list[str] = []

    def emptied() -> bool:
        obstacles.clear()
        # A controller may answer one removal with another object, so the last pass must find nothing.
        found = [(kind, each) for kind in kinds if kind != EVENT for each in _items(api, kind, namespace)]
        for kind, each in found:
            if owns(kind, each):
                obstacles.append(f"{kind.name} {each['metadata']['name']}")
                try:
                    remove_by_force(api, kind, each)
                except Refused as refusal:  # such as by the webhook of a subject that has just gone
                    obstacles[-1] += f" ({refusal.message})"
        return not obstacles

    timeouts.poll(emptied, timeouts.CLEAN_UP, lambda: f"clean-up could not remove {', '.join(obstacles[:5])}")
    if plane.sees_every_writer:
        # The namespace controller would take 5 s. Elsewhere it must, for the sake of kinds we never saw.
        api.send("DELETE", EVENT.path(namespace))
        with tolerating(404):
            api.update(NAMESPACE.manifest(namespace, spec={"finalizers": []}), "finalize")


def remove_by_force(api: Api, kind: Kind, found: Json) -> None:
    """Delete first: a terminating object can be given no new finalizer."""
    name, namespace = found["metadata"]["name"], found["metadata"].get("namespace", "")
    same_object = {"uid": found["metadata"]["uid"]}
    with tolerating(404, 409):
        left = api.delete(
            kind,
            name,
            namespace,
            gracePeriodSeconds=0,
            propagationPolicy="Background",
            preconditions=same_object,
        )
        if left.get("metadata", {}).get("finalizers"):
            api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)


def _items(api: Api, kind: Kind, namespace: str) -> list[Json]:
    with tolerating(404):
        return api.items(kind, namespace)
    return []
