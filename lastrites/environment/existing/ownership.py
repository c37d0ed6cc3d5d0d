"""Whether an object is ours: in the ledger and unchanged by others, or made by Kubernetes for what is."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lastrites.environment.control_plane import stored_kind
from lastrites.environment.existing.ledger import Ledger, changes_to, created, is_tracked, label_of
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.discovery import PARALLEL_REQUESTS, Discovery
from lastrites.kube.kinds import CRD, NAMESPACE, Json, Kind
from lastrites.kube.removal import items_if_served
from lastrites.names import IN_EVERY_NAMESPACE, SET_UP, is_scenario_namespace

CLEANER = "lastrites-clean-up"
# Field managers whose changes are nobody's claim on an object. The last two are k3s's and AKS's.
_PLATFORM = frozenset(
    {CLEANER, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"}
    | {"clusterrole-aggregation-controller", "k3s", "admissionsenforcer"}
)
_NAMED = 5
_FURNISHING_SECONDS = 5
_LONGEST_CHAIN = 8  # of owners, which may form a circle


class Ownership:
    def __init__(self, api: Api, ledger: Ledger) -> None:
        self._api, self._ledger = api, ledger
        #: The scenarios of this run whose subject is installed, and so writes unseen. Each id is random, so
        #: an object that is named for one was made for it.
        self.unseen_scenarios: set[str] = set()
        #: The UIDs of what this run's scenarios made, which the cluster's controllers are meant to act on.
        self.samples: set[str] = set()

    def is_ours(self, found: Json) -> bool:
        if created(found) < self._ledger.began:
            return False
        pending = self._ledger.pending()
        return self._is_ours(found) or (self._ledger.await_answers(pending) and self._is_ours(found))

    def is_scenarios(self, namespace: str) -> bool:
        """All that is in a scenario's namespace is ours, whoever made it."""
        if is_scenario_namespace(namespace):
            return self._ledger.has_namespace(namespace)
        return any(each in namespace for each in self.unseen_scenarios.copy())

    def changed_by(self, found: Json) -> list[str]:
        """Who else has changed an object of the ledger since we did."""
        entry = self._ledger.entry(found["metadata"]["uid"])
        if (
            not entry
            or entry.uid in self.samples
            or (entry.kind == NAMESPACE and self.is_scenarios(entry.name))
        ):
            return []
        if entry.version and not is_tracked(found):
            return [] if entry.version == found["metadata"]["resourceVersion"] else ["someone"]
        others = [each for each, at in changes_to(found).items() if at > entry.changes.get(each, -1)]
        relabelled = ["someone who removed its label"] if entry.label and not label_of(found) else []
        return sorted(set(others) - _PLATFORM) or relabelled

    def foreign(self, kind: Kind) -> list[Json]:
        return [each for each in items_if_served(self._api, kind) if not self.is_ours(each)]

    def others_inside(self, found: Json) -> list[Json]:
        """What is not ours, and would go with this Namespace or CRD."""
        name = found["metadata"]["name"]
        if found["kind"] == CRD.name:
            return self.foreign(stored_kind(found))
        if found["kind"] != NAMESPACE.name or self.is_scenarios(name):
            return []
        return [each for _, each in self.survey(name) if not self.is_ours(each)]

    def survey(self, namespace: str = "") -> list[tuple[Kind, Json]]:
        """The metadata of each object that is as new as the ledger, or that has an owner in it."""

        def matters(found: Json) -> bool:
            owners = (
                self._ledger.entry(each["uid"]) for each in found["metadata"].get("ownerReferences", [])
            )
            return created(found) >= self._ledger.began or any(owners)

        def of_kind(kind: Kind) -> list[tuple[Kind, Json]]:
            head = {"apiVersion": kind.api_version, "kind": kind.name}
            with suppress(Refused):  # such as an aggregated API whose server is down
                return [(kind, each | head) for each in self._api.stream(kind, namespace) if matters(each)]
            return []

        kinds = [each for each in Discovery(self._api).stored_kinds if each.namespaced or not namespace]
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return [each for found in pool.map(of_kind, kinds) for each in found]

    def note_made_by_harness(self, found: Json, *, subject_is_installed: bool) -> None:
        if (scenario := label_of(found)) not in ("", SET_UP):
            self.samples.add(found["metadata"]["uid"])
            if subject_is_installed:
                self.unseen_scenarios.add(scenario)

    def _is_ours(self, found: Json, depth: int = 0) -> bool:
        metadata = found["metadata"]
        namespace = metadata.get("namespace", "")
        if created(found) < self._ledger.began or depth > _LONGEST_CHAIN:
            return False
        if self._ledger.entry(metadata["uid"]):
            return not self.changed_by(found)
        if self.is_scenarios(namespace) or any(it in metadata["name"] for it in self.unseen_scenarios.copy()):
            return True
        managers = changes_to(found).keys()
        if metadata.get("ownerReferences"):
            return managers <= _PLATFORM and all(
                self._is_ours(each, depth + 1) for each in self._owners(found)
            )
        if not self._ledger.has_namespace(namespace):
            return False
        return bool(managers and managers <= _PLATFORM) or self._comes_with_a_namespace(found)

    def _owners(self, found: Json) -> Iterator[Json]:
        """Those that still exist, unless it is outside our namespaces: there nothing else speaks for it."""
        namespace = found["metadata"].get("namespace", "")
        for reference in found["metadata"]["ownerReferences"]:
            owner = None
            with tolerating(404):
                owner = self._api.get(self._api.kind_of(reference), reference["name"], namespace)
            if owner and owner["metadata"]["uid"] == reference["uid"]:
                yield owner
            elif not self._ledger.has_namespace(namespace):
                yield {"metadata": {}}

    def _comes_with_a_namespace(self, found: Json) -> bool:
        """Such as a mesh's certificates: there at once, and in `default` too, from the same writer."""
        name, namespace = found["metadata"]["name"], found["metadata"]["namespace"]
        if (found["kind"], name) in IN_EVERY_NAMESPACE:
            return changes_to(found).keys() <= _PLATFORM
        home, twin = (
            self._api.get(NAMESPACE, namespace),
            self._api.get(self._api.kind_of(found), name, "default"),
        )
        if not home or not twin or changes_to(twin).keys() != changes_to(found).keys():
            return False
        return created(twin) < created(home) and created(found) - created(home) <= _FURNISHING_SECONDS


def named(objects: Iterable[Json]) -> str:
    """The first few, for a message."""
    names = [
        f"{each['kind']} " + "/".join(filter(None, map(each["metadata"].get, ("namespace", "name"))))
        for each in objects
    ]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
