"""The kinds that an API server serves, by any of the names that kubectl knows them by."""

import difflib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lastrites.errors import BadInput
from lastrites.kube.api import Api, Refused, Unreachable
from lastrites.kube.kinds import Json, Kind, group_path

PARALLEL_REQUESTS = 8
FAILURES = (Refused, Unreachable, json.JSONDecodeError)

_PAGE = 500
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


@dataclass(frozen=True)
class _Served:
    kind: Kind
    names: tuple[str, ...]
    short_names: tuple[str, ...]
    stored: bool  # unlike reviews and metrics, its objects can be listed and deleted


class Discovery:
    """A group that does not answer is noted in `broken`, and spoils nothing else."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.broken: dict[str, str] = {}  # the reason, by API version
        api_versions = ["v1"]
        for group in api.request("GET", "/apis").get("groups") or []:
            versions = [group.get("preferredVersion"), *group["versions"]]
            api_versions += dict.fromkeys(each["groupVersion"] for each in versions if each)
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            self._served = [each for found in pool.map(self._resources, api_versions) for each in found]
        self._kinds: dict[tuple[str, str], Kind] = {}
        for each in self._served:
            self._kinds.setdefault((each.kind.group, each.kind.name), each.kind)

    @property
    def stored_kinds(self) -> list[Kind]:
        """Each in one version only, and without Events."""
        stored = (each.kind for each in self._served if each.stored and each.kind.plural != "events")
        return [kind for kind in stored if self.kind(kind.group, kind.name) == kind]

    def kind(self, group: str, name: str) -> Kind | None:
        return self._kinds.get((group, name))

    def resolve(self, text: str) -> list[Kind]:
        """What `deploy`, `Deployment.apps` or `deployments.v1.apps` may mean, kubectl's choice first."""
        name, _, qualifier = text.lower().partition(".")
        served = [each for each in self._served if _qualifies(each.kind, qualifier)]
        matches = [each.kind for each in served if name in each.names]
        matches += [each.kind for each in served if name in each.short_names]
        if matches:
            matches.sort(key=lambda kind: bool(qualifier) and kind.group != qualifier)
            return list(dict.fromkeys(self._kinds[kind.group, kind.name] for kind in matches))
        known = {each for served in self._served for each in served.names}
        guess = "".join(
            f" Did you mean {each}?" for each in difflib.get_close_matches(name, known - {name}, 1)
        )
        broken = f" These API groups did not answer: {', '.join(self.broken)}." if self.broken else ""
        raise BadInput(f"the cluster has no kind {text!r}.{guess}{broken}")

    def _resources(self, api_version: str) -> list[_Served]:
        try:
            resources = self._api.request("GET", group_path(api_version)).get("resources") or []
        except FAILURES as failure:
            self.broken[api_version] = reason(failure)
            return []
        return [
            _Served(
                Kind(api_version, each["kind"], each["name"], each["namespaced"]),
                (each["name"], each["kind"].lower(), each.get("singularName") or each["name"]),
                tuple(each.get("shortNames") or ()),
                stored={"list", "delete"} <= set(each.get("verbs") or ()),
            )
            for each in resources
            if "/" not in each["name"]
        ]


def stream(api: Api, kind: Kind, namespace: str = "", *, whole: bool = False, **query: str) -> Iterator[Json]:
    """Every object, with one page in memory at a time, and only its metadata unless `whole`."""
    query["limit"] = str(_PAGE)
    headers = {} if whole else {"Accept": _ONLY_METADATA}
    while True:
        page = api.request("GET", kind.path(namespace), query=query, headers=headers)
        yield from page.get("items") or []
        query["continue"] = page.get("metadata", {}).get("continue")
        if not query["continue"]:
            return


def reason(failure: Exception) -> str:
    if isinstance(failure, Refused):
        return "forbidden" if failure.code == 403 else f"{failure.message} ({failure.code})"
    return str(failure) if isinstance(failure, Unreachable) else "the answer was not JSON"


def _qualifies(kind: Kind, qualifier: str) -> bool:
    version = kind.api_version.rpartition("/")[2]
    return f"{kind.group}.".startswith(f"{qualifier}." if qualifier else "") or (
        qualifier == f"{version}.{kind.group}"
    )
