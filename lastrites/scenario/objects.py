"""An object in the cluster, which a scenario can change as well as observe."""

from collections.abc import Callable
from typing import Any, Literal, Self

from lastrites.errors import LastritesError
from lastrites.history.conditions import Condition
from lastrites.history.entries import Entry, Revision, Write
from lastrites.history.tracked import Tracked
from lastrites.kube.api import MERGE_PATCH, tolerating
from lastrites.kube.kinds import Json, Kind, dig
from lastrites.kube.schemas import top_level_fields
from lastrites.names import HOLD
from lastrites.scenario.access import ClusterAccess


class Object(Tracked):
    """Each change returns once it is in the history."""

    def __init__(
        self,
        cluster: ClusterAccess,
        kind: Kind,
        name: str,
        uid: str | None = None,
        namespace: str | None = None,
    ) -> None:
        self.cluster, self.kind = cluster, cluster.recorder.watch(kind, namespace)
        super().__init__(cluster.history, cluster.recorder.key(self.kind, name, namespace), uid)
        self.namespace = self.key.namespace

    @classmethod
    def of(cls, other: "Object") -> Self:
        """The same object, with a subclass's vocabulary."""
        return cls(other.cluster, other.kind, other.name, other.uid, other.namespace)

    @classmethod
    def at(cls, cluster: ClusterAccess, revision: Revision) -> Self:
        """The object of which this is a revision."""
        key = revision.key
        return cls(cluster, cluster.recorder.kind_of(key), key.name, revision.metadata["uid"], key.namespace)

    def has(self, *path: str, value: Any = ...) -> Condition:
        """The nested field has this value, or without one, any value that is not empty."""
        condition = super().has(*path, value=value)
        if not any(path[0] in each.object for each in self._history.revisions(self.key)):
            fields = top_level_fields(self.cluster.plane.api, self.cluster.recorder.kind_of(self.key))
            if "." in path[0] and path[0] not in (fields or ()):
                parts = ", ".join(map(repr, [*path[0].split("."), *path[1:]]))
                raise LastritesError(f"no {self.kind.name} has a field {path[0]!r}: write has({parts})")
            if fields and path[0] not in fields:
                known = ", ".join(sorted(fields))
                raise LastritesError(f"no {self.kind.name} has a field {path[0]!r}. It can have: {known}")
        return condition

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
        left = self.cluster.api.delete(
            self.cluster.recorder.kind_of(self.key), self.name, self.namespace, **options
        )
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
            if not isinstance(entry, Revision) or not entry.key.is_event or entry.deleted:
                return False
            about = entry.object.get("involvedObject", {})
            group = about.get("apiVersion", self.kind.api_version).rpartition("/")[0]
            same = (group, about.get("kind"), about.get("name")) == (
                self.kind.group,
                self.kind.name,
                self.name,
            )
            return same and self.uid in (None, about.get("uid")) and entry.object.get("reason") == reason

        return self._ever(f"{self} has a{' new' if since else 'n'} event {reason}", matches, since)

    def write_refused(self, message: str) -> Condition:
        """The API server refused a write to this object with these words."""

        def matches(entry: Entry) -> bool:
            return (
                isinstance(entry, Write)
                and entry.key == self.key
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
