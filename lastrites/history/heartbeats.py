"""Tells a subject's heartbeat from its work: one that stamps the time every second is never quiet."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable

from lastrites.history.entries import ROUTINE_REFUSALS, Entry, Revision, Write

_BEATS = 3  # work often does a thing twice
_SHORTEST_INTERVAL = 0.08  # anything faster is a hot loop
_NUMBERS = re.compile(r"\d+(\.\d+)?")


class Heartbeats:
    """A beat repeats a write, or changes only the numbers in an object, such as those of a time."""

    def __init__(self) -> None:
        self._times: dict[Hashable, list[float]] = defaultdict(list)

    def include(self, entry: Entry) -> bool:
        if (pattern := _pattern(entry)) is None:
            return False
        times = self._times[pattern]
        times[:] = [*times[1 - _BEATS :], entry.seconds]
        return len(times) == _BEATS and times[-1] - times[0] >= (_BEATS - 1) * _SHORTEST_INTERVAL


def _pattern(entry: Entry) -> Hashable:
    """What two beats have in common."""
    if isinstance(entry, Write) and (not entry.refused or entry.code in ROUTINE_REFUSALS):
        target = None if entry.resource == "events" else entry.key
        return entry.actor, entry.verb, target, entry.subresource, entry.fields, entry.code
    if isinstance(entry, Revision) and entry.key.is_event:
        return entry.object.get("reason"), entry.object.get("involvedObject", {}).get("uid")
    if isinstance(entry, Revision) and not entry.deleted:
        content = entry.object | {"metadata": entry.metadata | {"managedFields": None}}
        return entry.metadata["uid"], hash(_NUMBERS.sub("0", json.dumps(content, sort_keys=True)))
    return None
