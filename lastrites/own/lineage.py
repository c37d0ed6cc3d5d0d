"""Which sample each object was made for, read from the history."""

import json

from lastrites.history.entries import Key, Revision, Write
from lastrites.scenario.cluster import Cluster

_CREATED = 201


class Lineage:
    """An object belongs to the sample that owns it, or else to the one that its metadata names.

    Failing both, what the controller creates belongs to the sample that was last created or deleted.
    """

    def __init__(self, cluster: Cluster, actor: str) -> None:
        self._cluster, self._actor = cluster, actor
        self._samples: set[Key] = set()
        self._turn = ""
        self._deleted: set[str] = set()
        self._by_uid: dict[str, str | None] = {}
        self._stated: dict[Key, str] = {}
        self._inferred: dict[Key, str] = {}
        self._read = 0

    def expect(self, sample: Key) -> None:
        """This sample is about to be created."""
        self._catch_up()
        self._samples.add(sample)
        self._turn = sample.name

    def dependents(self, name: str) -> list[Key]:
        """All that the sample has ever had."""
        self._catch_up()
        return [key for key, sample in (self._inferred | self._stated).items() if sample == name]

    def created_by(self, write: Write) -> Key | None:
        """What the controller created with this write, if anything."""
        if write.actor != self._actor or write.code != _CREATED or write.subresource:
            return None
        kinds = (kind for kind in list(self._cluster.recorder.watches) if kind.plural == write.resource)
        kind = next((kind for kind in kinds if kind.group == write.api_version.rpartition("/")[0]), None)
        return self._cluster.recorder.key(kind, write.name) if kind and kind.name != "Event" else None

    def _catch_up(self) -> None:
        entries = self._cluster.history.entries[self._read :]
        self._read += len(entries)
        for entry in entries:
            if isinstance(entry, Write) and (key := self.created_by(entry)):
                self._inferred[key] = self._named_in(key.name) or self._turn
            elif isinstance(entry, Revision) and entry.key.kind != "Event":
                self._follow(entry)

    def _follow(self, revision: Revision) -> None:
        metadata, uid = revision.metadata, revision.metadata["uid"]
        if revision.key in self._samples:
            self._by_uid[uid] = revision.key.name
            if (revision.deleted or "deletionTimestamp" in metadata) and uid not in self._deleted:
                self._deleted.add(uid)
                self._turn = revision.key.name
            return
        owners = (self._by_uid.get(owner["uid"]) for owner in metadata.get("ownerReferences", []))
        sample = next(filter(None, owners), None)
        if uid not in self._by_uid:  # a shared object that mentions the sample later is not its dependent
            fields = [metadata.get(each) for each in ("name", "labels", "annotations", "ownerReferences")]
            sample = sample or self._named_in(json.dumps(fields))
        self._by_uid[uid] = self._by_uid.get(uid) or sample
        if sample:
            self._stated.setdefault(revision.key, sample)

    def _named_in(self, text: str) -> str | None:
        return max((key.name for key in self._samples if key.name in text), key=len, default=None)
