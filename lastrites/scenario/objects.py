"""An object in the cluster, which a scenario can change as well as observe."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self

from lastrites.history.entries import Entry, Revision, Write
from lastrites.kube.api import MERGE_PATCH, tolerating
from lastrites.kube.kinds import Json, Kind, dig
from lastrites.scenario.conditions import Condition
from lastrites.scenario.tracked import Tracked

if TYPE_CHECKING:
    from lastrites.scenario.cluster import Cluster

# Stands for any other controller's finalizer.
HOLD = "lastrites.example/hold"


class Object(Tracked):
    """Each change returns once it is in the history."""

    def __init__(self, cluster: "Cluster", kind: Kind, name: str, uid: str | None = None) -> None:
        super().__init__(cluster.history, cluster.recorder.key(kind, name), uid)
        self.cluster, self.kind = cluster, kind
        self.namespace = cluster.namespace if kind.namespaced else ""

    @classmethod
    def of(cls, other: "Object") -> Self:
        """The same object, with a subclass's vocabulary."""
        return cls(other.cluster, other.kind, other.name, other.uid)

    def owner_reference(self, **fields: bool) -> Json:
        uid = self.latest["metadata"]["uid"]
        return {
            "apiVersion": self.kind.api_version,
            "kind": self.kind.name,
            "name": self.name,
            "uid": uid,
            **fields,
        }

    def patch(self, change: Json, subresource: str = "") -> None:
        """Apply a JSON merge patch."""
        self.cluster.redactor.learn({**change, "kind": self.kind.name})
        self.cluster.saw(
            self.key, self.cluster.api.patch(self.kind, self.name, change, self.namespace, subresource)
        )

    def try_patch(self, change: Json, subresource: str = "") -> None:
        """Ask whether a patch would be accepted. Nothing changes, and a refusal is recorded as one."""
        path = self.kind.path(self.namespace, self.name, subresource)
        with tolerating(403, 422):
            self.cluster.api.send(
                "PATCH", path, change, query={"dryRun": "All"}, headers={"Content-Type": MERGE_PATCH}
            )

    def annotate(self, name: str, value: str | None) -> None:
        self.patch({"metadata": {"annotations": {name: value}}})

    def label(self, name: str, value: str | None) -> None:
        self.patch({"metadata": {"labels": {name: value}}})

    def delete(
        self,
        *,
        grace_seconds: int | None = None,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None:
        options: dict[str, Any] = {"propagationPolicy": propagation, "gracePeriodSeconds": grace_seconds}
        before = self.latest
        left = self.cluster.api.delete(self.kind, self.name, self.namespace, **options)
        if dig(left, "metadata", "deletionTimestamp"):
            self.cluster.saw(self.key, left)
        else:
            self.cluster.saw(self.key, before, deleted=True)

    def hold(self, finalizer: str = HOLD) -> None:
        """Add a finalizer, so that the object stays terminating until `release`."""
        self._edit_finalizers(lambda present: [*dict.fromkeys([*present, finalizer])])

    def release(self, finalizer: str = HOLD) -> None:
        self._edit_finalizers(lambda present: [each for each in present if each != finalizer])

    def strip_finalizers(self) -> None:
        """Remove every finalizer. An object that has already gone needs none removed."""
        with tolerating(404):
            self.patch({"metadata": {"finalizers": None}})

    def strip_owners(self) -> None:
        """Remove every owner reference, likewise."""
        with tolerating(404):
            self.patch({"metadata": {"ownerReferences": None}})

    def event(self, reason: str, *, since: int = 0) -> Condition:
        """An Event about this object was made, or counted again."""

        def matches(entry: Entry) -> bool:
            if not isinstance(entry, Revision) or entry.key.kind != "Event" or entry.deleted:
                return False
            about = entry.object.get("involvedObject", {})
            same = (about.get("kind"), about.get("name")) == (self.kind.name, self.name)
            return same and self.uid in (None, about.get("uid")) and entry.object.get("reason") == reason

        return self._ever(f"{self} has a{' new' if since else 'n'} event {reason}", matches, since)

    def write_refused(self, message: str) -> Condition:
        """The API server refused a write to this object with these words."""

        def matches(entry: Entry) -> bool:
            target = (self.key.place, self.kind.plural, self.name)
            return (
                isinstance(entry, Write)
                and (entry.place, entry.resource, entry.name) == target
                and entry.refused
                and message in entry.message
            )

        return self._ever(f"a write to {self} was refused with `{message}`", matches)

    def _edit_finalizers(self, edit: Callable[[list[str]], list[str]]) -> None:
        while True:
            metadata = self.cluster.api.request("GET", self.kind.path(self.namespace, self.name))["metadata"]
            edited = edit(metadata.get("finalizers", []))
            with tolerating(409):  # a controller wrote in between, and its change must not be lost
                return self.patch(
                    {"metadata": {"finalizers": edited, "resourceVersion": metadata["resourceVersion"]}}
                )
