"""The little that is kept of each object. Nothing of its data, and next to nothing of its spec."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from lastrites.kube.kinds import NAMESPACE, POD, Json, Kind, dig

_PAUSE = re.compile(r"(?:^|[/.-])(?:paused?|suspend(?:ed)?)(?:$|[.-])", re.IGNORECASE)


class OwnerReference(NamedTuple):
    group: str
    kind: str
    name: str
    uid: str
    blocks: bool  # the owner's foreground deletion waits for this dependent
    controls: bool

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class StatusCondition(NamedTuple):
    type: str
    status: str
    reason: str
    message: str


class WarningEvent(NamedTuple):
    time: str
    reason: str
    message: str
    times: int


@dataclass(slots=True, eq=False)
class Item:
    kind: Kind
    namespace: str
    name: str
    uid: str
    owners: tuple[OwnerReference, ...]
    deleted_at: datetime | None
    paused_by: str | None
    # These are kept only of an object that is terminating.
    finalizers: dict[str, list[str]] = field(default_factory=dict)  # each with the managers that set it
    labels: dict[str, str] = field(default_factory=dict)
    grace_seconds: int = 0
    warnings: tuple[WarningEvent, ...] = ()
    # These come from the whole object, which is read only where it matters.
    conditions: tuple[StatusCondition, ...] = ()
    node: str | None = None
    claims: tuple[tuple[str, str], ...] = ()  # the PersistentVolumeClaims that a Pod or a volume is tied to

    @classmethod
    def of(cls, kind: Kind, metadata: Json) -> "Item":
        owners = tuple(
            OwnerReference(
                each["apiVersion"].rpartition("/")[0],
                each["kind"],
                each["name"],
                each["uid"],
                blocks=bool(each.get("blockOwnerDeletion")),
                controls=bool(each.get("controller")),
            )
            for each in metadata.get("ownerReferences") or []
        )
        identity = (metadata.get("namespace", ""), metadata["name"], metadata.get("uid", ""))
        item = cls(kind, *identity, owners, None, _pause_mark(metadata))
        if deadline := metadata.get("deletionTimestamp"):
            item.grace_seconds = metadata.get("deletionGracePeriodSeconds") or 0
            item.deleted_at = datetime.fromisoformat(deadline) - timedelta(seconds=item.grace_seconds)
            item.finalizers = {name: _managers(metadata, name) for name in metadata.get("finalizers") or []}
            item.labels = metadata.get("labels") or {}
        return item

    def __str__(self) -> str:
        return f"{self.kind.name}/{self.name}"

    @property
    def type(self) -> str:
        return type_of(self.kind.group, self.kind.name)

    def learn(self, whole: Json) -> None:
        """A custom resource may have anything in any field."""
        self.conditions = tuple(
            StatusCondition(*(str(each.get(name) or "") for name in StatusCondition._fields))
            for each in _maps(dig(whole, "status", "conditions"))
        )
        # Pausing a Deployment or a Job does not stop its deletion.
        if not re.fullmatch(r"[^.]*|.*\.k8s\.io", self.kind.group):
            fields = (f"spec.{name}" for name in ("paused", "suspend") if dig(whole, "spec", name) is True)
            self.paused_by = self.paused_by or next(fields, None)
        if any(each[:2] == ("Paused", "True") for each in self.conditions):
            self.paused_by = self.paused_by or "the condition Paused"
        if self.kind == POD:
            self.node = dig(whole, "spec", "nodeName")
            names = (
                dig(each, "persistentVolumeClaim", "claimName")
                for each in _maps(dig(whole, "spec", "volumes"))
            )
            self.claims = tuple((self.namespace, name) for name in names if name and self.node)
        elif self.kind == NAMESPACE and self.deleted_at:
            # `kubernetes` stands for its content, which is explained object by object.
            others = (name for name in dig(whole, "spec", "finalizers") or [] if name != "kubernetes")
            self.finalizers = {name: [] for name in others} | self.finalizers
        elif self.type == "PersistentVolume" and (claim := dig(whole, "spec", "claimRef")):
            self.claims = ((claim.get("namespace", ""), claim.get("name", "")),)

    def note(self, event: Json) -> None:
        """Keep the latest few warnings."""
        times = (dig(event, "series", "lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime"))
        time = next(filter(None, times), None) or event["metadata"].get("creationTimestamp", "")
        count = dig(event, "series", "count") or event.get("count") or 1
        warning = WarningEvent(time, event.get("reason", ""), event.get("message", ""), count)
        self.warnings = tuple(sorted([*self.warnings, warning], reverse=True)[:3])


def type_of(group: str, kind: str) -> str:
    """`Pod`, or `Deployment.apps`."""
    return f"{kind}.{group}" if group else kind


def _pause_mark(metadata: Json) -> str | None:
    for word in ("annotation", "label"):
        for key, value in (metadata.get(f"{word}s") or {}).items():
            if _PAUSE.search(key) and str(value).lower() != "false":
                return f"the {word} {key}"
    return None


def _managers(metadata: Json, finalizer: str) -> list[str]:
    return [
        each.get("manager", "")
        for each in metadata.get("managedFields") or []
        if dig(each, "fieldsV1", "f:metadata", "f:finalizers", f'v:"{finalizer}"') is not None
    ]


def _maps(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
