"""Removes objects without waiting for any finalizer's owner."""

from collections.abc import Callable, Sequence

from lastrites import timeouts
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import Json, Kind, dig


def remove_by_force(api: Api, kind: Kind, found: Json) -> list[str]:
    """Returns the finalizers that it stripped. It deletes first, after which no new one can be added."""
    metadata = found["metadata"]
    with tolerating(404, 409):
        left = api.delete(
            kind,
            metadata["name"],
            metadata.get("namespace", ""),
            gracePeriodSeconds=0,
            propagationPolicy="Background",
            preconditions={"uid": metadata["uid"]},
        )
        finalizers: list[str] = dig(left, "metadata", "finalizers") or []
        if finalizers and strip_finalizers(api, kind, found):
            return finalizers
    return []


def strip_finalizers(api: Api, kind: Kind, found: Json, but: Sequence[str] = ()) -> bool:
    """False if the object has gone, even if another has its name."""
    metadata = found["metadata"]
    change = {"metadata": {"uid": metadata["uid"], "finalizers": list(but) or None}}
    try:
        api.patch(kind, metadata["name"], change, metadata.get("namespace", ""))
    except Refused as refusal:
        if refusal.code in (404, 409) or "metadata.uid" in refusal.message:
            return False
        raise
    return True


def remove_all(
    api: Api,
    find: Callable[[], list[tuple[Kind, Json]]],
    remove: Callable[[Api, Kind, Json], object] = remove_by_force,
) -> None:
    """A controller may answer one removal with another object, so the last pass must find nothing."""
    obstacles: list[str] = []

    def emptied() -> bool:
        obstacles.clear()
        for kind, each in find():
            obstacles.append(f"{kind.name} {each['metadata']['name']}")
            try:
                remove(api, kind, each)
            except Refused as refusal:  # such as by the webhook of a subject that has just gone
                obstacles[-1] += f" ({refusal.message})"
        return not obstacles

    if not emptied():  # the second pass is usually the last, and needs no pause before it
        timeouts.poll(
            emptied, timeouts.CLEAN_UP, lambda: f"clean-up could not remove {', '.join(obstacles[:5])}"
        )


def items_if_served(api: Api, kind: Kind, namespace: str = "", **query: str) -> list[Json]:
    with tolerating(404):
        return api.items(kind, namespace, **query)
    return []
