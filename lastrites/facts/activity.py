"""For how long nothing has been going on. Every wait for quiet, in any judge, asks this."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable

from lastrites.facts.refusals import ROUTINE
from lastrites.history.entries import Call, Entry, Log, Revision, Step, Write
from lastrites.history.history import History
from lastrites.kube.kinds import dig
from lastrites.names import OUTSIDE

_BEATS = 3  # work often does a thing twice
_SHORTEST_INTERVAL = 0.08  # anything faster is a hot loop
_NUMBERS = re.compile(r"\d+(\.\d+)?")
_JOB_BATCH_SECONDS = 1.0  # the Job controller looks at a changed Pod only this much later


class Activity:
    """Writes, changes and calls count. Logs, canaries and the renewal of Leases do not."""

    def __init__(self, history: History) -> None:
        # A beat repeats a write, or changes only the numbers in an object, such as those of a time.
        self.has_heartbeats = False
        self._history, self._read, self._busy_until = history, 0, 0.0
        self._beats: dict[Hashable, list[float]] = defaultdict(list)

    @property
    def silence(self) -> float:
        """In seconds. It is negative while something is known to be due."""
        entries = self._history.entries[self._read :]
        self._read += len(entries)
        for entry in filter(self._is_work, entries):
            self._busy_until = max(self._busy_until, entry.seconds + _JOB_BATCH_SECONDS * _is_batched(entry))
        return self._history.seconds - self._busy_until

    def _is_work(self, entry: Entry) -> bool:
        if (
            isinstance(entry, Log | Step)
            or entry.canary
            or (isinstance(entry, Write) and entry.renews_a_lease)
        ):
            return False
        if isinstance(entry, Revision) and entry.key.is_lease:
            return entry.deleted or entry is self._history.revisions(entry.key)[0]
        if not self.has_heartbeats or (pattern := _pattern(entry)) is None:
            return True
        times = self._beats[pattern]
        times[:] = [*times[1 - _BEATS :], entry.seconds]
        return len(times) < _BEATS or times[-1] - times[0] < (_BEATS - 1) * _SHORTEST_INTERVAL


def _pattern(entry: Entry) -> Hashable:
    """What two beats have in common."""
    if isinstance(entry, Write) and (not entry.refused or entry.code in ROUTINE):
        target = None if entry.resource == "events" else entry.key
        return entry.actor, entry.verb, target, entry.subresource, entry.fields, entry.code
    if isinstance(entry, Call) and entry.server == OUTSIDE and entry.phase != "failed":
        return entry.request, entry.phase, entry.code
    if isinstance(entry, Revision) and entry.key.is_event:
        return entry.object.get("reason"), dig(entry.object, "involvedObject", "uid")
    if isinstance(entry, Revision) and not entry.deleted:
        content = entry.object | {"metadata": entry.metadata | {"managedFields": None}}
        return entry.uid, hash(_NUMBERS.sub("0", json.dumps(content, sort_keys=True)))
    return None


def _is_batched(entry: Entry) -> bool:
    is_on_a_node = isinstance(entry, Revision) and dig(entry.object, "spec", "nodeName")
    finalizers = entry.metadata.get("finalizers", []) if isinstance(entry, Revision) and is_on_a_node else []
    return "batch.kubernetes.io/job-tracking" in finalizers
