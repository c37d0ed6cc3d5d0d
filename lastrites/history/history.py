"""The record itself. A *moment* is a number of entries: the past as known when there were that many."""

import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable

from lastrites.history.canaries import Canaries
from lastrites.history.claims import Claims
from lastrites.history.entries import Entry, Key, Log, Revision
from lastrites.history.logs import Logs


class History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.listeners: list[Callable[[Entry], None]] = []
        self.canaries, self.claims, self.logs = Canaries(), Claims(), Logs()
        self.recreated: set[Key] = set()  # by an injected fault, so that handles follow the new object
        self.cursor = 0  # the moment from which the next `eventually` looks
        self._began = time.monotonic()
        self._changed = threading.Condition()
        self._revisions: dict[Key, list[Revision]] = defaultdict(list)

    @property
    def now(self) -> int:
        with self._changed:  # or it could lag behind a revision that the caller has already seen
            return len(self.entries)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def record(self, entry: Entry) -> None:
        if not isinstance(entry, Log) or self.logs.add(entry):
            self._append(entry)

    def keep_logged(self, actor: str, matches: Callable[[str], object], times: int) -> None:
        """See to it that so many such lines are here, although most of a long log is not."""
        for line in self.logs.search(actor, matches, times):
            self._append(line)

    def _append(self, entry: Entry) -> None:
        with self._changed:
            entry.index, entry.seconds = self.now, self.seconds
            if isinstance(entry, Revision):
                self.canaries.learn(entry)
                self._revisions[entry.key].append(entry)
            entry.canary = self.canaries.include(entry)
            self.entries.append(entry)
            self._changed.notify_all()
        for listener in self.listeners:
            listener(entry)

    def act(self, entry: Entry) -> None:
        """Record something that the scenario does. Later waits look only at what follows."""
        self.record(entry)
        self.cursor = entry.index + 1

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
