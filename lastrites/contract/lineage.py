"""Which sample each object was made for, read from the history."""

import json
import re
import string
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher

from lastrites.history.entries import Key, Revision, Write
from lastrites.history.history import History

_CREATED = 201
_SHORTEST_VALUE = 3
_HASH_LENGTHS_DIFFER_BY = 3
_SEPARATOR = re.compile("[-.:]")


class Lineage:
    """An object belongs to the sample that owns it, or else to the one that its metadata names.

    Failing both, what the controller creates belongs to the sample that was last created or deleted. Unless
    it has such an owner or its name tells, it may yet turn out to be shared: made once for all samples.
    """

    def __init__(self, history: History, actors: Collection[str]) -> None:
        self.shared: list[Key] = []
        self._history, self._actors = history, actors
        self._samples: set[Key] = set()
        self._values: dict[str, set[str]] = {}  # by sample
        self._sample_uids: dict[str, str] = {}
        self._turn = ""
        self._deleted: set[str] = set()
        self._by_uid: dict[str, str | None] = {}
        self._stated: dict[Key, str] = {}
        self._inferred: dict[Key, str] = {}
        self._owned: set[Key] = set()
        self._companion_uids: set[str] = set()
        self._of_no_sample: set[Key] = set()
        self._unshared: set[Key] = set()
        self._read = 0

    def expect(self, sample: Key, values: Iterable[str]) -> None:
        """This sample is about to be created."""
        self._catch_up()
        self._samples.add(sample)
        self._turn = sample.name
        self.add_values(sample.name, values)

    def add_values(self, name: str, values: Iterable[str]) -> None:
        """What has one of these in its name was made for this sample alone."""
        self._values.setdefault(name, set()).update(
            each.lower() for each in values if len(each) >= _SHORTEST_VALUE
        )

    def add_companion(self, key: Key, uid: str) -> None:
        """Neither it nor what it owns is a dependent."""
        self._of_no_sample.add(key)
        self._companion_uids.add(uid)

    def dependents(self, name: str) -> list[Key]:
        """All that the sample has ever had."""
        self._catch_up()
        return [
            key
            for key, sample in (self._inferred | self._stated).items()
            if sample == name and key not in self._of_no_sample and key not in self.shared
        ]

    def is_certain(self, key: Key, name: str) -> bool:
        return key in self._owned or self._named_in(key.name) == name or self.has_a_value_of(key, name)

    def has_a_value_of(self, key: Key, name: str) -> bool:
        words = (rf"(?<![a-z0-9]){re.escape(each)}(?![a-z0-9])" for each in self._values[name])
        return any(re.search(each, key.name.lower()) for each in words)

    def may_be_shared(self, key: Key, name: str) -> bool:
        return key not in self._unshared and not self.is_certain(key, name)

    def compare(self, undecided: Collection[Key], twin: str, since: int) -> None:
        """A twin has been served since that moment. What it got no counterpart of is shared."""
        writes = (each for each in self._history.entries[since:] if isinstance(each, Write))
        wanted_again = {each.key for each in writes if each.actor in self._actors and each.may_create}
        unmatched = [each for each in undecided if each not in wanted_again]
        matched = []
        for new in self.dependents(twin):
            similar = [each for each in unmatched if _may_correspond(each, new)]
            if similar and new not in undecided and not self.is_certain(new, twin):
                matched.append(max(similar, key=lambda each: _likeness(each.name, new.name)))
                unmatched.remove(matched[-1])
        self.rule_out_sharing(matched)
        self.shared += [each for each in undecided if each not in matched]

    def rule_out_sharing(self, keys: Iterable[Key]) -> None:
        self._unshared.update(keys)

    def created_by(self, write: Write) -> Key | None:
        """What the controller created with this write, if anything."""
        if write.actor not in self._actors or write.code != _CREATED or write.subresource:
            return None
        return write.key if write.resource != "events" else None

    def was_created_by_the_subject(self, key: Key) -> bool:
        self._catch_up()
        return key in self._inferred

    def _catch_up(self) -> None:
        entries = self._history.entries[self._read :]
        self._read += len(entries)
        for entry in entries:
            if isinstance(entry, Write) and (key := self.created_by(entry)):
                # What it made at its start, it may make again after a restart.
                turn = "" if self._inferred.get(key) == "" else self._turn
                self._inferred[key] = self._named_in(key.name) or turn
            elif isinstance(entry, Revision) and not entry.key.is_event:
                self._follow(entry)

    def _follow(self, revision: Revision) -> None:
        key, metadata, uid = revision.key, revision.metadata, revision.metadata["uid"]
        if key in self._samples:
            self._by_uid[uid] = self._sample_uids[uid] = key.name
            if (revision.deleted or "deletionTimestamp" in metadata) and uid not in self._deleted:
                self._deleted.add(uid)
                self._turn = key.name
            return
        owners = [owner["uid"] for owner in metadata.get("ownerReferences", [])]
        sample = next(filter(None, map(self._by_uid.get, owners)), None)
        if sample:
            self._owned.add(key)
        elif owners and self._companion_uids.issuperset(owners):
            self.add_companion(key, uid)
        elif uid not in self._by_uid:  # a shared object that mentions the sample later is not its dependent
            self._stated.pop(key, None)
            fields = [metadata.get(each) for each in ("name", "labels", "annotations", "ownerReferences")]
            sample = self._named_in(json.dumps(fields))
        if sample and not self._by_uid.get(uid):
            self._stated[key] = sample
        self._by_uid[uid] = self._by_uid.get(uid) or sample

    def _named_in(self, text: str) -> str | None:
        names = [key.name for key in self._samples if key.name in text]
        names += [name for uid, name in self._sample_uids.items() if uid[:8] in text]
        return max(names, key=len, default=None)


def _may_correspond(one: Key, other: Key) -> bool:
    same_kind = (one.group, one.kind) == (other.group, other.kind)
    return same_kind and abs(len(one.name) - len(other.name)) <= _HASH_LENGTHS_DIFFER_BY


def _likeness(one: str, other: str) -> tuple[float, ...]:
    """Two hashes have characters in common only by chance, so the form of the names counts for more."""
    words, others = _SEPARATOR.split(one), _SEPARATOR.split(other)
    return (
        -abs(len(one) - len(other)),
        len(set(words) & set(others)),
        list(map(len, words)) == list(map(len, others)),
        list(map(_is_hex, words)) == list(map(_is_hex, others)),
        SequenceMatcher(a=one, b=other).ratio(),
    )


def _is_hex(word: str) -> bool:
    return set(word) <= set(string.hexdigits)
