"""Tells what lastrites made in a cluster from what was made by others."""

from collections.abc import Iterable

from lastrites.kube.api import Api
from lastrites.kube.kinds import NAMESPACE, Json, Kind, dig
from lastrites.kube.removal import items_if_served
from lastrites.names import OWNER_LABEL

_NAMED = 5


def is_ours(found: Json) -> bool:
    return dig(found, "metadata", "labels", OWNER_LABEL) is not None


def ours(api: Api, kind: Kind) -> list[Json]:
    return items_if_served(api, kind, labelSelector=OWNER_LABEL)


def foreign(api: Api, kind: Kind) -> list[Json]:
    """The objects that have no label of ours and are in no namespace of ours."""
    found = items_if_served(api, kind, labelSelector=f"!{OWNER_LABEL}")
    namespaces = {each["metadata"]["name"] for each in ours(api, NAMESPACE)} if found else ()
    return [each for each in found if each["metadata"].get("namespace") not in namespaces]


def named(objects: Iterable[Json]) -> str:
    """The first few, for a message."""
    names = [
        f"{each['kind']} " + "/".join(filter(None, map(each["metadata"].get, ("namespace", "name"))))
        for each in objects
    ]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
