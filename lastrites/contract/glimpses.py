"""Looks at what the subject changes but did not make, such as a ConfigMap among its manifests.

The history has only what belongs to the scenario.
"""

from collections import defaultdict
from collections.abc import Iterator

from lastrites.contract.samples import Samples
from lastrites.facts import entries
from lastrites.history.entries import Key, Revision, Write


class Glimpses:
    def __init__(self, samples: Samples) -> None:
        self._samples, self._history = samples, samples.cluster.history
        self._taken: dict[Key, list[tuple[int, Revision]]] = defaultdict(list)

    def changes(self) -> Iterator[Write]:
        since = min((each.since for each in self._samples.all), default=self._history.now)
        return entries.changes(self._history, self._samples.actors, since)

    def take(self) -> int:
        """Returns the moment for which they stand."""
        api, moment = self._samples.cluster.plane.api, self._history.now
        theirs = {each.key: each for each in self.changes() if each.verb in ("patch", "update")}
        for key, write in theirs.items():
            if not (key.is_lease or write.resource == "events" or self._history.revisions(key)):
                found = api.get(api.find_kind(write.api_version, write.resource), key.name, key.namespace)
                self._taken[key] += [(moment, Revision(key, found))] if found else []
        return moment

    def look(self, key: Key, moment: int) -> Revision | None:
        taken = (revision for then, revision in reversed(self._taken[key]) if then <= moment)
        return self._history.revision_at(key, moment) or next(taken, None)
