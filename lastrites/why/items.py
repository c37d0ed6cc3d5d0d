"""The little that is kept of each object. Nothing of its data, and next to nothing of its spec."""

import re
import sys
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from lastrites.facts.groups import is_built_in
from lastrites.facts.objects import Owner, owners
from lastrites.facts.pauses import Pause, pause_of, says_it_is_paused
from lastrites.facts.status import StatusCondition, conditions, maps, parse_time, reports
from lastrites.kube.kinds import NAMESPACE, POD, Json, Kind, dig

CLAIM, VOLUME, ATTACHMENT = "PersistentVolumeClaim", "PersistentVolume", "VolumeAttachment.storage.k8s.io"

BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")

NUDGE = "lastrites/nudge"  # an annotation that users are advised to count up
_MOST_EVENTS = 10  # of each type
_NO_EVICTION = re.compile(r".*(?:do-not-(?:evict|disrupt)=true|safe-to-evict=false)")


class Event(NamedTuple):
    time: str
    reason: str
    message: str
    times: int


class Budget(NamedTuple):
    selector: Json
    allowed: int
    healthy: int
    needed: int
    always_evicts_unready: bool


@dataclass(slots=True, eq=False)
class Item:
    kind: Kind
    namespace: str
    name: str
    uid: str
    owners: tuple[Owner, ...]
    deleted_at: datetime | None
    paused_by: Pause | None
    type: str = field(init=False)
    resource: str = field(init=False)
    is_built_in: bool = field(init=False)
    # These are kept only of an object that blocks an owner.
    created_at: datetime | None = None
    creator: str = ""
    # These are kept only of an object that is terminating.
    finalizers: dict[str, list[str]] = field(default_factory=dict)  # each with the managers that set it
    labels: dict[str, str] = field(default_factory=dict)
    grace_seconds: int = 0
    warnings: tuple[Event, ...] = ()  # the latest first
    notices: tuple[Event, ...] = ()  # likewise, the events of the type Normal
    held_since: datetime | None = None  # its finalizers were all set by then
    nudges: int = 0
    written_as: str = ""  # the API version in which a finalizer was set
    status_at: datetime | None = None  # when its status was last written
    # These come from the whole object, which is read only where it matters.
    conditions: tuple[StatusCondition, ...] = ()
    says_it_is_paused: bool = False
    spec_finalizers: tuple[str, ...] = ()  # a Namespace's
    node: str | None = None
    claim_uid: str = ""  # of the claim to which a volume is bound
    phase: str = ""
    opts_out_by: str = ""  # the annotation by which a Pod asks not to be evicted
    budget: Budget | None = None
    uses: tuple[tuple[str, str, str], ...] = ()  # claims and volumes, by type, namespace and name

    @classmethod
    def of(cls, kind: Kind, metadata: Json) -> "Item":
        found = {"metadata": metadata}
        identity = (sys.intern(metadata.get("namespace", "")), metadata["name"], metadata.get("uid", ""))
        item = cls(kind, *identity, owners(found), None, pause_of(found))
        entries = metadata.get("managedFields") or []
        if any(each.blocks for each in item.owners):
            item.created_at = parse_time(metadata.get("creationTimestamp"))
            makers = (each for each in entries if dig(each, "fieldsV1", "f:metadata", "f:ownerReferences"))
            item.creator = sys.intern(next((each.get("manager", "") for each in makers), ""))
        if deadline := metadata.get("deletionTimestamp"):
            item.grace_seconds = metadata.get("deletionGracePeriodSeconds") or 0
            item.deleted_at = datetime.fromisoformat(deadline) - timedelta(seconds=item.grace_seconds)
            for name in metadata.get("finalizers") or []:
                setters = [each for each in entries if _sets(each, name)]
                item.finalizers[name] = [each.get("manager", "") for each in setters]
                item.written_as = next((each.get("apiVersion", "") for each in setters), item.written_as)
            setters = [each for each in entries if dig(each, "fieldsV1", "f:metadata", "f:finalizers")]
            item.held_since = parse_time(max((each.get("time", "") for each in setters), default=None))
            times = (each.get("time", "") for each in entries if "f:status" in (each.get("fieldsV1") or {}))
            item.status_at = parse_time(max(times, default=None))
            count = (dig(metadata, "annotations", NUDGE) or "")[:9]
            item.nudges = int(count) if count.isdecimal() else 0
            item.labels = metadata.get("labels") or {}
        return item

    def __str__(self) -> str:
        return f"{self.kind.name}/{self.name}"

    def __post_init__(self) -> None:
        self.type, self.resource, self.is_built_in = _facts(self.kind)

    @property
    def has_finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_drained(self) -> bool:
        """A drain leaves the Pods alone that belong to the Node."""
        return not self.has_finished and not any(each.kind in ("DaemonSet", "Node") for each in self.owners)

    def learn(self, whole: Json) -> None:
        status = whole.get("status")
        # The rest of a Pod's status is long, and is about running.
        self.conditions = tuple(conditions(whole).values() if self.kind == POD else reports(status))
        if not self.is_built_in:  # pausing a Deployment or a Job does not stop its deletion
            self.paused_by, self.says_it_is_paused = pause_of(whole), says_it_is_paused(whole)
        if self.kind == POD:
            self.node = dig(whole, "spec", "nodeName")
            self.phase, self.labels = dig(status, "phase") or "", whole["metadata"].get("labels") or {}
            marks = (whole["metadata"].get("annotations") or {}).items()
            self.opts_out_by = next(
                (key for key, value in marks if _NO_EVICTION.fullmatch(f"{key}={value}")), ""
            )
            names = map(self._claim_of, maps(dig(whole, "spec", "volumes")))
            self.uses = tuple((CLAIM, self.namespace, name) for name in names if name and self.node)
        elif self.kind == NAMESPACE and self.deleted_at:
            # `kubernetes` stands for its content, which is explained object by object.
            self.spec_finalizers = tuple(
                name for name in dig(whole, "spec", "finalizers") or [] if name != "kubernetes"
            )
            self.finalizers = {name: [] for name in self.spec_finalizers} | self.finalizers
        elif self.type == VOLUME and (claim := dig(whole, "spec", "claimRef")):
            self.uses = ((CLAIM, claim.get("namespace", ""), claim.get("name", "")),)
            self.claim_uid = claim.get("uid", "")
        elif self.kind == BUDGET and (selector := dig(whole, "spec", "selector")) is not None:
            allowed, healthy, needed = (
                dig(status, each) or 0 for each in ("disruptionsAllowed", "currentHealthy", "desiredHealthy")
            )
            always = dig(whole, "spec", "unhealthyPodEvictionPolicy") == "AlwaysAllow"
            self.budget = Budget(selector, allowed, healthy, needed, always)
        elif self.type == ATTACHMENT:
            self.node = dig(whole, "spec", "nodeName")
            self.uses = ((VOLUME, "", dig(whole, "spec", "source", "persistentVolumeName") or ""),)

    def _claim_of(self, volume: Json) -> str | None:
        if "ephemeral" in volume:  # a Pod that has stopped for good lets go of these
            return None if self.deleted_at and not self.grace_seconds else f"{self.name}-{volume['name']}"
        name: str | None = dig(volume, "persistentVolumeClaim", "claimName")
        return name

    def note(self, event: Json) -> None:
        """Keep the latest few."""
        times = (dig(event, "series", "lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime"))
        time = next(filter(None, times), None) or event["metadata"].get("creationTimestamp", "")
        count = dig(event, "series", "count") or event.get("count") or 1
        noted = Event(time, event.get("reason", ""), event.get("message", ""), count)
        if event.get("type") == "Warning":
            self.warnings = tuple(sorted({*self.warnings, noted}, reverse=True)[:_MOST_EVENTS])
        else:
            self.notices = tuple(sorted({*self.notices, noted}, reverse=True)[:_MOST_EVENTS])


def type_of(group: str, kind: str) -> str:
    """`Pod`, or `Deployment.apps`."""
    return f"{kind}.{group}" if group else kind


def resource_of(kind: Kind) -> str:
    """`pods`, or `deployments.apps`."""
    return type_of(kind.group, kind.plural)


@cache
def _facts(kind: Kind) -> tuple[str, str, bool]:
    return type_of(kind.group, kind.name), resource_of(kind), is_built_in(kind.group)


def _sets(entry: Json, finalizer: str) -> bool:
    return dig(entry, "fieldsV1", "f:metadata", "f:finalizers", f'v:"{finalizer}"') is not None
