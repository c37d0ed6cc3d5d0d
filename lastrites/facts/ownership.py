"""Whose an object is, and on what evidence."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Literal

from lastrites.facts.groups import is_built_in
from lastrites.facts.objects import is_live, owner_uids, owners
from lastrites.history.entries import Key, Revision, Write
from lastrites.history.history import History
from lastrites.names import OUTSIDE

# The first three settle it. With the others it may have been made once for all samples.
Evidence = Literal["owner reference", "name", "spec", "metadata", "timing"]

_CREATED = 201
_SHORTEST_VALUE = 3


def family(head: Revision, present: Collection[Revision]) -> list[Revision]:
    """It, and its dependents and theirs, or its content if it is a namespace."""
    if (head.key.group, head.key.kind) == ("", "Namespace"):
        return [head, *(each for each in present if each.key.namespace == head.key.name)]
    members = [head]
    for member in members:
        members += [each for each in present if member.uid in owner_uids(each.object) and each not in members]
    return members


class Ownership:
    """An object belongs to the sample that owns it, or else to the one that its metadata names.

    Failing both, what the subject creates belongs to the sample that was last created or deleted.
    """

    def __init__(self, history: History, actors: Collection[str]) -> None:
        self.shared: set[Key] = set()  # shown by experiment to serve all samples
        self._history, self._actors, self._read = history, actors, 0
        self._values: dict[Key, set[str]] = {}  # those in each sample's spec
        self._sample_uids: dict[str, Key] = {}
        self._turn: Key | None = None
        self._deleted: set[str] = set()
        self._by_uid: dict[str, Key | None] = {}
        self._stated: dict[Key, Key] = {}
        self._created: dict[Key, Key | None] = {}  # by the subject
        self._keys: dict[str, Key] = {}  # by UID
        self._owned: set[Key] = set()
        self._of_others: set[Key] = set()  # owned by a custom object that is no sample's, such as a chart's
        self._referents: dict[str, Key] = {}  # by UID, with what they own

    def expect(self, sample: Key, values: Iterable[str]) -> None:
        """This sample is about to be created or changed. What is named after one of the values is its own."""
        self._catch_up()
        self._turn = sample
        long_enough = (each.lower() for each in values if len(each) >= _SHORTEST_VALUE)
        self._values.setdefault(sample, set()).update(long_enough)

    def add_referent(self, key: Key, uid: str) -> None:
        """Neither it nor what it owns is a dependent."""
        self._referents[uid] = key

    def dependents(self, sample: Key) -> list[Key]:
        """All that it has ever had."""
        self._catch_up()
        others = self.shared | set(self._referents.values())
        return [
            key for key, its in (self._created | self._stated).items() if its == sample and key not in others
        ]

    def is_a_samples(self, key: Key) -> bool:
        return any(key == each or key in self.dependents(each) for each in self._values)

    def evidence(self, key: Key, sample: Key) -> Evidence:
        if key in self._owned:
            return "owner reference"
        if (named := self._named_in(key.name, key)) and named.name == sample.name:
            return "name"
        if key not in self._of_others and self.is_named_by_the_spec(key, sample):
            return "spec"
        return "metadata" if key in self._stated else "timing"

    def is_certain(self, key: Key, sample: Key) -> bool:
        return self.evidence(key, sample) not in ("metadata", "timing")

    def is_named_by_the_spec(self, key: Key, sample: Key) -> bool:
        words = (rf"(?<![a-z0-9]){re.escape(each)}(?![a-z0-9])" for each in self._values[sample])
        return any(re.search(each, key.name.lower()) for each in words)

    def was_created_by_the_subject(self, key: Key) -> bool:
        self._catch_up()
        return key in self._created

    def _catch_up(self) -> None:
        entries = self._history.entries[self._read :]
        self._read += len(entries)
        for entry in entries:
            if isinstance(entry, Write) and entry.actor in self._actors and creates(entry):
                self._note_creation(entry.key)
            elif isinstance(entry, Revision) and not entry.key.is_event:
                if entry.key.cluster == OUTSIDE and not entry.deleted and entry.uid not in self._by_uid:
                    self._note_creation(entry.key)
                self._follow(entry)

    def _note_creation(self, key: Key) -> None:
        # What it made at its start, it may make again after a restart.
        turn = None if self._created.get(key, key) is None else self._turn
        self._created[key] = self._named_in(key.name, key) or turn

    def _follow(self, revision: Revision) -> None:
        key, metadata, uid = revision.key, revision.metadata, revision.uid
        if key in self._values:
            self._by_uid[uid] = self._sample_uids[uid] = key
            if not is_live(revision) and uid not in self._deleted:
                self._deleted.add(uid)
                self._turn = key
            return
        uids = owner_uids(revision.object)
        sample = next(filter(None, map(self._by_uid.get, uids)), None)
        if not sample and any(not is_built_in(each.group) for each in owners(revision.object)):
            self._of_others.add(key)
        if sample:
            if any(each in self._sample_uids or self._is_certainly_a_dependent(each) for each in uids):
                self._owned.add(key)
        elif uid in self._referents or (uids and self._referents.keys() >= set(uids)):
            self.add_referent(key, uid)
        elif uid not in self._by_uid:  # a shared object that mentions the sample later is not its dependent
            self._stated.pop(key, None)
            fields = [metadata.get(each) for each in ("name", "labels", "annotations", "ownerReferences")]
            sample = self._named_in(json.dumps(fields), key)
        if sample and not self._by_uid.get(uid):
            self._stated[key] = sample
        self._by_uid[uid] = self._by_uid.get(uid) or sample
        self._keys[uid] = key

    def _is_certainly_a_dependent(self, uid: str) -> bool:
        sample = self._by_uid.get(uid)
        return bool(sample and self.is_certain(self._keys[uid], sample))

    def _named_in(self, text: str, about: Key) -> Key | None:
        """Of two samples with one name, a UID or the namespace tells which, or else whose turn it is."""
        by_uid = [sample for uid, sample in self._sample_uids.items() if uid[:8] in text]

        def rank(sample: Key) -> tuple[int, ...]:
            is_near = sample.namespace == about.namespace or sample.namespace in text
            return len(sample.name), sample in by_uid, is_near, sample == self._turn

        return max([*by_uid, *(each for each in self._values if each.name in text)], key=rank, default=None)


def creates(write: Write) -> bool:
    return write.code == _CREATED and not write.subresource and write.resource != "events"
