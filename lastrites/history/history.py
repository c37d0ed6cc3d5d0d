"""The record itself. A *moment* is a number of entries: the past as known when there were that many."""

import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable

from lastrites.history.entries import Entry, Key, Log, Revision, Step, is_canary


class History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.listeners: list[Callable[[Entry], None]] = []
        self.recreated: set[Key] = set()  # by an injected fault, so that handles follow the new object
        self._began = self._last_activity = time.monotonic()
        self._changed = threading.Condition()
        self._revisions: dict[Key, list[Revision]] = defaultdict(list)

    @property
    def now(self) -> int:
        return len(self.entries)

    @property
    def quiet_seconds(self) -> float:
        """How long ago anything was last written, changed or called."""
        return time.monotonic() - self._last_activity

    def record(self, entry: Entry) -> None:
        with self._changed:
            entry.index, entry.seconds = self.now, time.monotonic() - self._began
            if isinstance(entry, Revision):
                self._revisions[entry.key].append(entry)
            if not isinstance(entry, Log | Step) and not is_canary(entry):
                self._last_activity = time.monotonic()
            self.entries.append(entry)
            self._changed.notify_all()
        for listener in self.listeners:
            listener(entry)

    def wait_past(self, moment: int, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.now > moment, seconds)

    def revisions(self, key: Key) -> list[Revision]:
        return self._revisions.get(key, [])

    def revision_at(self, key: Key, moment: int) -> Revision | None:
        revisions = self.revisions(key)
        earlier = bisect_left(revisions, moment, key=lambda revision: revision.index)
        return revisions[earlier - 1] if earlier else None

    def latest(self) -> list[Revision]:
        """The last revision of every object, gone or not, in order of first appearance."""
        with self._changed:
            return [revisions[-1] for revisions in self._revisions.values()]


class Tap:
    """Lets parts that outlast a scenario record into whichever history is current."""

    def __init__(self) -> None:
        self.history: History | None = None

    def record(self, entry: Entry) -> None:
        if history := self.history:
            history.record(entry)
