"""Removes all that has our label from a cluster that stays: at the end of a run, or after a killed one."""

import time
from collections.abc import Collection, Iterator
from functools import partial

from lastrites import timeouts
from lastrites.environment.control_plane import stored_kind
from lastrites.environment.ownership import foreign, named, ours
from lastrites.errors import LastritesError
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import CRD, NAMESPACE, POD, WEBHOOK_CONFIGURATIONS, Json, Kind, dig, group_path
from lastrites.kube.leases import LEASE
from lastrites.kube.removal import items_if_served, remove_all
from lastrites.names import NAMESPACE_PREFIX, OWNER_LABEL, SET_UP, is_scenario_namespace

_POLL_SECONDS = 0.2  # this is someone's API server, and a namespace takes 5 s


def remove_ours(api: Api) -> list[Json]:
    """Returns what was there, once it has gone. Call this only with the cluster's claim in hand."""
    kinds = [kind for kind in _served_kinds(api) if kind not in (NAMESPACE, CRD) and kind.name != "Event"]
    # Webhooks go first: with their subject dead, they would refuse the removal of finalizers.
    cluster_wide = sorted(
        (kind for kind in kinds if not kind.namespaced), key=lambda kind: kind not in WEBHOOK_CONFIGURATIONS
    )
    labelled = ours(api, NAMESPACE)
    names = map(_name, labelled)
    scenarios = [each.removeprefix(NAMESPACE_PREFIX) for each in names if is_scenario_namespace(each)]
    removed = []
    for kind in cluster_wide:
        with tolerating(403, 405):  # what these credentials cannot list, they did not make
            if found := _ours_or_named_for(api, kind, scenarios):
                removed += [each for _, each in found]
                remove_all(api, partial(_ours_or_named_for, api, kind, scenarios))

    # We start no Pod beside a subject's manifests, so one there means that someone has moved in.
    installed = [_name(each) for each in labelled if each["metadata"]["labels"][OWNER_LABEL] == SET_UP]
    in_use = {name: pods for name in installed if (pods := api.items(POD, name))}
    for kind in (each for each in kinds if each.namespaced and each != LEASE):  # one of those is our claim
        with tolerating(403, 405):
            if found := _installed(api, kind, in_use):
                removed += [each for _, each in found]
                remove_all(api, partial(_installed, api, kind, in_use))

    candidates = [*labelled, *_named_for(api, NAMESPACE, scenarios)]
    namespaces = [
        each
        for each in candidates
        if (name := _name(each)) not in in_use
        and (name.startswith(NAMESPACE_PREFIX) or name in installed or any(it in name for it in scenarios))
    ]
    _delete(api, NAMESPACE, namespaces)
    for each in namespaces:
        remove_all(api, partial(_held, api, kinds, _name(each)))
    _await_gone(api, NAMESPACE, namespaces)

    # Deleting a CRD deletes its objects, and someone may have begun to use one of ours.
    users = [(crd, foreign(api, stored_kind(crd))) for crd in ours(api, CRD)]
    unused = [crd for crd, objects in users if not objects]
    _delete(api, CRD, unused)
    _await_gone(api, CRD, unused)
    users += [(each, in_use.get(_name(each), [])) for each in labelled]
    if used := [each for each, objects in users if objects]:
        others = [each for _, objects in users for each in objects]
        raise StillInUse(
            f"{named(used)} must stay, for the sake of {named(others)}, which lastrites did not make"
        )
    return [*removed, *namespaces, *unused]


class StillInUse(LastritesError):
    """All has gone but CRDs and namespaces of ours that hold other people's objects."""


def _name(found: Json) -> str:
    return str(found["metadata"]["name"])


def _installed(api: Api, kind: Kind, spared: Collection[str]) -> list[tuple[Kind, Json]]:
    """A subject's manifests may also put objects into namespaces that stay, such as kube-system."""
    found = items_if_served(api, kind, labelSelector=f"{OWNER_LABEL}={SET_UP}")
    return [(kind, each) for each in found if each["metadata"]["namespace"] not in spared]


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


def _ours_or_named_for(api: Api, kind: Kind, scenarios: list[str]) -> list[tuple[Kind, Json]]:
    return [(kind, each) for each in (*ours(api, kind), *_named_for(api, kind, scenarios))]


def _named_for(api: Api, kind: Kind, scenarios: list[str]) -> list[Json]:
    """What a subject made for a sample has no label of ours, but often the scenario's id in its name."""
    with tolerating(404):
        unlabelled = api.stream(kind, labelSelector=f"!{OWNER_LABEL}") if scenarios else ()
        return [
            each | {"kind": kind.name}
            for each in unlabelled
            if any(scenario in _name(each) for scenario in scenarios)
        ]
    return []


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
            api.delete(kind, _name(each), preconditions={"uid": each["metadata"]["uid"]})


def _await_gone(api: Api, kind: Kind, objects: list[Json]) -> None:
    left = objects

    def is_there(found: Json) -> bool:
        metadata = found["metadata"]
        return bool(dig(api.get(kind, metadata["name"]), "metadata", "uid") == metadata["uid"])

    def gone() -> bool:
        nonlocal left
        left = list(filter(is_there, left))
        if left:
            time.sleep(_POLL_SECONDS)
        return not left

    timeouts.poll(gone, 2 * timeouts.CLEAN_UP, lambda: f"the cluster has not finished deleting {named(left)}")
