"""Removes what is in the ledger from a cluster that stays: at the end of a run, or after a killed one."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from lastrites import timeouts
from lastrites.environment.existing.ledger import Entry, Ledger
from lastrites.environment.existing.ownership import Ownership, named
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import API_SERVICE, CRD, NAMESPACE, WEBHOOK_CONFIGURATIONS, Json, Kind, dig
from lastrites.kube.removal import remove_all, strip_finalizers
from lastrites.names import SET_UP

_POLL_SECONDS = 0.2  # this is someone's API server, and a namespace takes 5 s
_INTERCEPTORS = {each.name for each in (*WEBHOOK_CONFIGURATIONS, API_SERVICE)} | {
    "ValidatingAdmissionPolicyBinding",
    "MutatingAdmissionPolicyBinding",
}
_WORKLOADS = ("Pod", "Deployment", "StatefulSet", "DaemonSet")
_STAND_INS = (*_WORKLOADS, "Service", "Endpoints", "EndpointSlice")
_CONTAINERS = (NAMESPACE, CRD)

Found = tuple[Kind, Json]


@dataclass
class Outcome:
    removed: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # each says what stays, and why


class Leftovers:
    def __init__(self, api: Api, ledger: Ledger, ownership: Ownership) -> None:
        self._api, self._ledger, self._ownership = api, ledger, ownership
        self._outcome = Outcome()
        self._staying: set[str] = set()  # UIDs that stay in the ledger, for a later run to try again

    def withdraw_servers(self) -> None:
        """With the subject dead, these refuse writes, and keep every namespace from finishing."""
        for entry, found in self._present([each for each in self._ledger.entries if _may_call(each.kind)]):
            if entry.kind != CRD:
                self._delete_unchanged(entry, found)
            elif dig(found, "spec", "conversion", "strategy") == "Webhook":
                unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
                change = {
                    "metadata": unchanged,
                    "spec": {"conversion": {"strategy": "None", "webhook": None}},
                }
                with tolerating(404, 409):
                    self._api.patch(CRD, entry.name, change)

    def withdraw_stand_ins(self) -> None:
        """We install workloads idle and Services as aliases, which an apply over them would not undo."""
        installed = (each for each in self._ledger.entries if each.label == SET_UP)
        for entry, found in self._present([each for each in installed if each.kind.name in _STAND_INS]):
            self._delete_unchanged(entry, found)

    def release_finalizers(self) -> None:
        """Nobody is left to remove them, and they would hold up whoever deletes a namespace or a CRD."""
        for kind, found in self._ownership.survey():
            finalizers = found["metadata"].get("finalizers", [])
            builtin = list(filter(_is_builtin, finalizers))
            if builtin != finalizers and self._ownership.is_ours(found):
                with suppress(Refused):
                    strip_finalizers(self._api, kind, found, but=builtin)

    def remove(self) -> Outcome:
        """Call this only with the cluster's claim in hand. It returns once everything has gone."""
        self._ledger.account_for_the_unanswered()
        if self._ledger.entries:
            self.withdraw_servers()
            going = self._sort_out(self._ownership.survey())
            plain = [each for each in going if each.kind not in _CONTAINERS]
            self._outcome.removed += [found for _, found in self._present(plain)]
            remove_all(self._api, lambda: [(entry.kind, found) for entry, found in self._present(plain)])
            for kind in _CONTAINERS:
                self._remove_containers([each for each in going if each.kind == kind])
            self._ledger.strike(each.uid for each in self._ledger.entries if each.uid not in self._staying)
        return self._outcome

    def _sort_out(self, survey: list[Found]) -> list[Entry]:
        """What may go. The rest is named."""
        contents = _contents(survey)
        going, changed = [], defaultdict(list)
        spared = {}  # by namespace in which someone's workload may be using what we installed: is it ours?
        for entry in sorted(self._ledger.entries, key=lambda each: each.kind != NAMESPACE):
            if not (found := self._ledger.look_up(entry)):
                continue
            others = list(self._others_in(entry.uid, contents, set()))
            if entry.kind == NAMESPACE and any(each["kind"] in _WORKLOADS for each in others):
                spared[entry.name] = self._ownership.is_ours(found)
            if not self._ownership.is_ours(found):
                changed[", ".join(self._ownership.changed_by(found)) or "someone"].append(found)
            elif entry.namespace in spared:
                self._staying |= {entry.uid} if spared[entry.namespace] else set()
                self._outcome.notices.append(f"{named([found])} stays, as someone's workload may use it")
            elif others:
                self._keep(found, others)
            else:
                going.append(entry)
        self._outcome.notices += [
            f"{named([each])} stays, as it has since been changed by {who}"
            for who, objects in changed.items()
            for each in objects
        ]
        return going

    def _others_in(self, uid: str, contents: dict[str, list[Json]], seen: set[str]) -> Iterator[Json]:
        for each in contents.get(uid, []):
            if (inner := each["metadata"]["uid"]) not in seen:
                seen.add(inner)
                if self._ownership.is_ours(each):
                    yield from self._others_in(inner, contents, seen)
                else:
                    yield each

    def _delete_unchanged(self, entry: Entry, found: Json) -> None:
        unchanged = {name: found["metadata"][name] for name in ("uid", "resourceVersion")}
        with tolerating(404, 409):
            self._api.delete(entry.kind, entry.name, entry.namespace, preconditions=unchanged)
            self._outcome.removed.append(found)

    def _keep(self, found: Json, others: list[Json]) -> None:
        self._staying.add(found["metadata"]["uid"])
        self._outcome.notices.append(f"{named([found])} must stay, for the sake of {named(others)}")

    def _present(self, entries: list[Entry]) -> list[tuple[Entry, Json]]:
        looked_up = ((each, self._ledger.look_up(each)) for each in entries)
        return [(each, found) for each, found in looked_up if found and self._ownership.is_ours(found)]

    def _remove_containers(self, entries: list[Entry]) -> None:
        left = []
        for entry, found in self._present(entries):
            if others := self._ownership.others_inside(found):  # made since the survey
                self._keep(found, others)
                continue
            with tolerating(404, 409):
                self._api.delete(entry.kind, entry.name, preconditions={"uid": entry.uid})
            self._outcome.removed.append(found)
            left.append(entry)
        for entry in left:
            remove_all(self._api, partial(self._held_in, entry))

        def gone() -> bool:
            left[:] = filter(self._ledger.look_up, left)
            time.sleep(_POLL_SECONDS if left else 0)
            return not left

        def complaint() -> str:
            return f"the cluster has not finished deleting {named(it.kind.manifest(it.name) for it in left)}"

        timeouts.poll(gone, 2 * timeouts.CLEAN_UP, complaint)

    def _held_in(self, entry: Entry) -> list[Found]:
        """What the namespace controller cannot remove by itself."""
        if entry.kind != NAMESPACE or not self._ledger.look_up(entry):
            return []
        held = (each for each in self._ownership.survey(entry.name) if each[1]["metadata"].get("finalizers"))
        return [(kind, found) for kind, found in held if self._ownership.is_ours(found)]


def _contents(survey: list[Found]) -> dict[str, list[Json]]:
    """By UID, what goes with each object: as its dependent, or as a Namespace's or a CRD's."""
    uids = {(kind, _name(found)): found["metadata"]["uid"] for kind, found in survey if kind in _CONTAINERS}
    contents = defaultdict(list)
    for kind, found in survey:
        containers = ((NAMESPACE, _namespace(found)), (CRD, f"{kind.plural}.{kind.group}"))
        owners = (each["uid"] for each in found["metadata"].get("ownerReferences", []))
        for uid in (*owners, *filter(None, map(uids.get, containers))):
            contents[uid].append(found)
    return contents


def _may_call(kind: Kind) -> bool:
    return kind == CRD or kind.name in _INTERCEPTORS


def _is_builtin(finalizer: str) -> bool:
    return finalizer in ("orphan", "foregroundDeletion") or finalizer.partition("/")[0].endswith(
        "kubernetes.io"
    )


def _name(found: Json) -> str:
    return str(found["metadata"]["name"])


def _namespace(found: Json) -> str:
    return str(found["metadata"].get("namespace", ""))
