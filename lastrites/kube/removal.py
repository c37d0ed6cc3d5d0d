"""Removes objects without waiting for any finalizer's owner."""

from collections.abc import Callable

from lastrites import timeouts
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import Json, Kind


def remove_all(api: Api, find: Callable[[], list[tuple[Kind, Json]]]) -> None:
    """A controller may answer one removal with another object, so the last pass must find nothing."""
    obstacles: list[str] = []

    def emptied() -> bool:
        obstacles.clear()
        for kind, each in find():
            obstacles.append(f"{kind.name} {each['metadata']['name']}")
            try:
                remove_by_force(api, kind, each)
            except Refused as refusal:  # such as by the webhook of a subject that has just gone
                obstacles[-1] += f" ({refusal.message})"
        return not obstacles

    if not emptied():  # the second pass is usually the last, and needs no pause before it
        timeouts.poll(
            emptied, timeouts.CLEAN_UP, lambda: f"clean-up could not remove {', '.join(obstacles[:5])}"
        )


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
            strip_finalizers(api, kind, found)


def strip_finalizers(api: Api, kind: Kind, found: Json) -> None:
    metadata = found["metadata"]
    change = {"metadata": {"uid": metadata["uid"], "finalizers": None}}
    try:
        api.patch(kind, metadata["name"], change, metadata.get("namespace", ""))
    except Refused as refusal:
        if refusal.code not in (404, 409) and "metadata.uid" not in refusal.message:  # else it has gone
            raise


def items_if_served(api: Api, kind: Kind, namespace: str = "", **query: str) -> list[Json]:
    with tolerating(404):
        return api.items(kind, namespace, **query)
    return []
