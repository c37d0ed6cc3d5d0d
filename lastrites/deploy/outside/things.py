"""Turns one listing after another into revisions, so that a thing outside is a dependent like any other."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lastrites.facts.listings import is_going, rewritten
from lastrites.history.entries import Key, Revision
from lastrites.history.history import History
from lastrites.names import OUTSIDE

# It was there before and must stay; an earlier check left it; it has appeared in this scenario.
Origin = Literal["before", "left", "new"]


@dataclass(eq=False)
class Thing:
    first: str  # its line when it was first listed, which is its name
    origin: Origin
    is_going: bool = False
    uid: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def key(self) -> Key:
        return Key(OUTSIDE, "", OUTSIDE, "", self.first)


class Change(NamedTuple):
    thing: Thing
    verb: Literal["appeared", "changed", "vanished"]


class Things:
    def __init__(self, history: History, lines: Sequence[str], was_left: Callable[[str], bool]) -> None:
        self.listed = {each: Thing(each, "left" if was_left(each) else "before") for each in lines}
        self.lost: dict[str, Revision] = {}  # what was there before, by its line
        self.has_shown_any = False  # that the subject has made or removed
        self._history = history

    def update(self, lines: Sequence[str]) -> list[Change]:
        before, after = self.listed, dict.fromkeys(lines)
        earlier, changes = rewritten(before, after), []
        kept = {*after, *earlier.values()}
        for line in (each for each in before if each not in kept):
            changes.append(Change(before[line], "vanished"))
            if not before[line].is_going:
                self._record(before[line], line, deleted=True)
        listed = {}
        for line in after:
            origin: Origin = "before" if line in self.lost else "new"
            thing = listed[line] = before.get(earlier.get(line, line)) or Thing(line, origin)
            if line not in before:
                changes.append(Change(thing, "changed" if line in earlier else "appeared"))
                was_going, thing.is_going = thing.is_going, is_going(line, thing.first)
                if not (was_going and thing.is_going):
                    self._record(thing, line, deleted=thing.is_going)
        self.listed = listed
        return changes

    def _record(self, thing: Thing, line: str, *, deleted: bool) -> None:
        """What is going counts as gone: a service may list it for days."""
        metadata = {"name": line, "uid": thing.uid, "resourceVersion": str(self._history.now)}
        revision = Revision(thing.key, {"kind": OUTSIDE, "metadata": metadata}, deleted)
        self.has_shown_any |= deleted or thing.origin == "new"
        if thing.origin == "before" and deleted:
            self.lost[thing.first] = revision
        elif thing.origin == "before":
            self.lost.pop(thing.first, None)
        if thing.origin == "new" or (thing.origin == "before" and deleted):
            self._history.record(revision)
