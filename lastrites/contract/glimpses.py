"""Looks at what the subject changes but did not make, such as a ConfigMap among its manifests.

The history has only what belongs to the scenario.
"""

from collections import defaultdict

from lastrites.contract.samples import Samples
from lastrites.history.entries import Key, Revision, Write


class Glimpses:
    def __init__(self, samples: Samples) -> None:
        self._samples, self._history = samples, samples.cluster.history
        self._taken: dict[Key, list[tuple[int, Revision]]] = defaultdict(list)

    def take(self) -> int:
        """Returns the moment for which they stand."""
        api, moment = self._samples.cluster.plane.api, self._history.now
        since = min((each.since for each in self._samples.all), default=moment)
        writes = (each for each in self._history.entries[since:moment] if isinstance(each, Write))
        theirs = {
            it.key: it for it in writes if it.actor in self._samples.actors and it.verb in ("patch", "update")
        }
        for key, write in theirs.items():
            if not (
                write.refused or key.is_lease or write.resource == "events" or self._history.revisions(key)
            ):
                found = api.get(api.find_kind(write.api_version, write.resource), key.name, key.namespace)
                self._taken[key] += [(moment, Revision(key, found))] if found else []
        return moment

    def look(self, key: Key, moment: int) -> Revision | None:
        taken = (revision for then, revision in reversed(self._taken[key]) if then <= moment)
        return self._history.revision_at(key, moment) or next(taken, None)
