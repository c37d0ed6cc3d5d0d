"""The kinds that an API server serves, by any of the names that kubectl knows them by."""

import difflib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lastrites.errors import BadInput
from lastrites.kube.api import Api, Refused, Unreachable
from lastrites.kube.kinds import Json, Kind, dig, group_path

PARALLEL_REQUESTS = 8
FAILURES = (Refused, Unreachable, json.JSONDecodeError)

_AGGREGATED = {
    "Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
}


@dataclass(frozen=True)
class _Served:
    kind: Kind
    names: tuple[str, ...]
    short_names: tuple[str, ...]
    stored: bool  # unlike reviews and metrics, its objects can be listed and deleted

    @classmethod
    def of(cls, kind: Kind, singular: str | None, resource: Json) -> "_Served":
        names = (kind.plural, kind.name.lower(), singular or kind.plural)
        stored = {"list", "delete"} <= set(resource.get("verbs") or ())
        return cls(kind, names, tuple(resource.get("shortNames") or ()), stored)


class Discovery:
    """A group that does not answer is noted in `broken`, and spoils nothing else."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.broken: dict[str, str] = {}  # the reason, by API version
        versions = dict(each for path in ("/api", "/apis") for each in self._versions(path))
        unlisted = [name for name, served in versions.items() if served is None]
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            versions |= zip(unlisted, pool.map(self._resources, unlisted), strict=True)
        self._served = [each for served in versions.values() for each in served or []]
        self._kinds: dict[tuple[str, str], Kind] = {}
        for each in self._served:
            self._kinds.setdefault((each.kind.group, each.kind.name), each.kind)

    @property
    def stored_kinds(self) -> list[Kind]:
        """Each in one version only, and without Events."""
        stored = (each.kind for each in self._served if each.stored and each.kind.plural != "events")
        return [kind for kind in stored if self.kind(kind.group, kind.name) == kind]

    @property
    def served_kinds(self) -> list[Kind]:
        """In every version, the preferred one first."""
        return [each.kind for each in self._served]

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
            preferred = (
                kind if _names_version(kind, qualifier) else self._kinds[kind.group, kind.name]
                for kind in matches
            )
            return list(dict.fromkeys(preferred))
        known = {each for served in self._served for each in served.names}
        guess = "".join(
            f" Did you mean {each}?" for each in difflib.get_close_matches(name, known - {name}, 1)
        )
        broken = f" These API groups did not answer: {', '.join(self.broken)}." if self.broken else ""
        raise BadInput(f"the cluster has no kind {text!r}.{guess}{broken}")

    def _versions(self, path: str) -> Iterator[tuple[str, list[_Served] | None]]:
        """Preferred versions first, each with its kinds if aggregated discovery has them."""
        answer = self._api.request("GET", path, headers=_AGGREGATED)
        for group in answer.get("items") or []:
            for version in group.get("versions") or []:
                name = f"{dig(group, 'metadata', 'name') or ''}/{version['version']}".lstrip("/")
                resources = (
                    each for each in version.get("resources") or [] if dig(each, "responseKind", "kind")
                )
                served = [
                    _Served.of(
                        Kind(
                            name,
                            each["responseKind"]["kind"],
                            each["resource"],
                            each["scope"] == "Namespaced",
                        ),
                        each.get("singularResource"),
                        each,
                    )
                    for each in resources
                ]
                yield name, None if version.get("freshness") == "Stale" else served
        # Before Kubernetes 1.30, each version must be asked.
        yield from ((name, None) for name in answer.get("versions") or [])
        for group in answer.get("groups") or []:
            versions = [group.get("preferredVersion"), *group["versions"]]
            yield from ((each["groupVersion"], None) for each in versions if each)

    def _resources(self, api_version: str) -> list[_Served]:
        try:
            resources = self._api.request("GET", group_path(api_version)).get("resources") or []
        except FAILURES as failure:
            self.broken[api_version] = reason(failure)
            return []
        return [
            _Served.of(
                Kind(api_version, each["kind"], each["name"], each["namespaced"]),
                each.get("singularName"),
                each,
            )
            for each in resources
            if "/" not in each["name"]
        ]


def reason(failure: Exception) -> str:
    if isinstance(failure, Refused):
        return "forbidden" if failure.code == 403 else f"{failure.message} ({failure.code})"
    return str(failure) if isinstance(failure, Unreachable) else "the answer was not JSON"


def _qualifies(kind: Kind, qualifier: str) -> bool:
    return f"{kind.group}.".startswith(f"{qualifier}." if qualifier else "") or _names_version(
        kind, qualifier
    )


def _names_version(kind: Kind, qualifier: str) -> bool:
    return qualifier == f"{kind.api_version.rpartition('/')[2]}.{kind.group}"
