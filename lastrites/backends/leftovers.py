"""Removes all that has our label from a cluster that stays: at the end of a run, or after a killed one."""

import time
from collections.abc import Iterator
from functools import partial

from lastrites import timeouts
from lastrites.backends.ownership import WEBHOOK_CONFIGURATIONS, foreign, named, ours
from lastrites.backends.plane import NAMESPACE_PREFIX, stored_kind
from lastrites.errors import LastritesError
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import CRD, NAMESPACE, Json, Kind, group_path
from lastrites.kube.removal import items_if_served, remove_all

_POLL_SECONDS = 0.2  # this is someone's API server, and a namespace takes 5 s


def remove_ours(api: Api) -> list[Json]:
    """Returns what was there, once it has gone. Call this only with the cluster's claim in hand."""
    kinds = [kind for kind in _served_kinds(api) if kind not in (NAMESPACE, CRD) and kind.name != "Event"]
    # Webhooks go first: with their subject dead, they would refuse the removal of finalizers.
    cluster_wide = sorted(
        (kind for kind in kinds if not kind.namespaced), key=lambda kind: kind not in WEBHOOK_CONFIGURATIONS
    )
    removed = []
    for kind in cluster_wide:
        with tolerating(403, 405):  # what these credentials cannot list, they did not make
            if found := ours(api, kind):
                removed += found
                remove_all(api, partial(_labelled, api, kind))

    namespaces = [
        each for each in ours(api, NAMESPACE) if each["metadata"]["name"].startswith(NAMESPACE_PREFIX)
    ]
    _delete(api, NAMESPACE, namespaces)
    for each in namespaces:
        remove_all(api, partial(_held, api, kinds, each["metadata"]["name"]))
    _await_gone(api, NAMESPACE, namespaces)

    # Deleting a CRD deletes its objects, and someone may have begun to use one of ours.
    users = [(crd, foreign(api, stored_kind(crd))) for crd in ours(api, CRD)]
    unused = [crd for crd, objects in users if not objects]
    _delete(api, CRD, unused)
    _await_gone(api, CRD, unused)
    if used := [crd for crd, objects in users if objects]:
        others = [each for _, objects in users for each in objects]
        raise StillInUse(
            f"{named(used)} must stay, for the sake of {named(others)}, which lastrites did not make"
        )
    return [*removed, *namespaces, *unused]


class StillInUse(LastritesError):
    """All has gone but CRDs of ours that hold other people's objects."""


def _served_kinds(api: Api) -> Iterator[Kind]:
    groups = api.request("GET", "/apis")["groups"]
    seen: set[tuple[str, str]] = set()
    for version in ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]:
        with tolerating(403, 404, 503):  # such as an aggregated API whose server is down
            for each in api.request("GET", group_path(version))["resources"]:
                kind = Kind(version, each["kind"], each["name"], each["namespaced"])
                if {"list", "delete"} <= set(each["verbs"] or ()) and (kind.group, kind.plural) not in seen:
                    seen.add((kind.group, kind.plural))
                    yield kind


def _labelled(api: Api, kind: Kind) -> list[tuple[Kind, Json]]:
    return [(kind, each) for each in ours(api, kind)]


def _held(api: Api, kinds: list[Kind], namespace: str) -> list[tuple[Kind, Json]]:
    """What the namespace controller could not remove by itself."""
    held = []
    for kind in kinds if api.get(NAMESPACE, namespace) else ():
        with tolerating(403, 405):
            found = items_if_served(api, kind, namespace) if kind.namespaced else []
            held += [(kind, each) for each in found if each["metadata"].get("finalizers")]
    return held


def _delete(api: Api, kind: Kind, objects: list[Json]) -> None:
    for each in objects:
        with tolerating(404, 409):
            api.delete(kind, each["metadata"]["name"], preconditions={"uid": each["metadata"]["uid"]})


def _await_gone(api: Api, kind: Kind, objects: list[Json]) -> None:
    uids, left = {each["metadata"]["uid"] for each in objects}, objects

    def gone() -> bool:
        nonlocal left
        left = [each for each in ours(api, kind) if each["metadata"]["uid"] in uids]
        if left:
            time.sleep(_POLL_SECONDS)
        return not left

    timeouts.poll(gone, 2 * timeouts.CLEAN_UP, lambda: f"the cluster has not finished deleting {named(left)}")
