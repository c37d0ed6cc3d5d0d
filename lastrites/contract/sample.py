"""An object made from the user's sample, and what the controller makes for it."""

import re
from collections import Counter
from collections.abc import Collection

from lastrites.contract import readiness
from lastrites.contract.lineage import Lineage
from lastrites.history.conditions import Condition, Fact, claimed, occurred
from lastrites.history.entries import Entry, Key, Revision, Write
from lastrites.kube.kinds import Json
from lastrites.scenario.objects import HOLD, Object

_BUILT_IN_FINALIZER = re.compile(r"foregroundDeletion|orphan|(\w+\.)?kubernetes\.io/.*")


class Sample(Object):
    def __init__(self, made: Object, since: int, lineage: Lineage, keeps: Collection[str]) -> None:
        super().__init__(made.cluster, made.kind, made.name, made.uid)
        self._since, self._lineage, self._keeps = since, lineage, keeps

    @property
    def dependents(self) -> list[Object]:
        """Those that exist now, of whatever kind."""
        return [Object.at(self.cluster, each) for each in self._dependents_at(self._history.now)]

    @property
    def has_no_dependents(self) -> Condition:
        """Kinds that the subject is declared to keep do not count."""
        return claimed(
            self._history,
            f"{self} has no dependents left",
            lambda moment: not self._left_at(moment),
            lambda moment: [Fact(f"left behind: {each}", each.index) for each in self._left_at(moment)],
        )

    def _census(self, moment: int, ignoring_owner: str | None = None) -> Counter[str]:
        """The number of live dependents of each kind."""
        return Counter(
            each.key.kind
            for each in self._dependents_at(moment)
            if not is_going(each) and owner_uids(each.object) != [ignoring_owner]
        )

    def is_equipped_like(self, predecessor: "Sample", moment: int) -> Condition:
        """It has as many dependents of each kind as an earlier object of its name had at that moment."""
        wanted = predecessor._census(moment)

        def words(census: Counter[str]) -> str:
            return ", ".join(f"{number} {kind}" for kind, number in sorted(census.items())) or "none"

        return claimed(
            self._history,
            f"the new {self} has the dependents that the old one had ({words(wanted)})",
            lambda now: self._census(now, predecessor.uid) >= wanted,
            lambda now: [Fact(f"its own dependents: {words(self._census(now, predecessor.uid))}")],
        )

    @property
    def _revisions(self) -> list[Revision]:
        return [each for each in self._history.revisions(self.key) if each.metadata["uid"] == self.uid]

    @property
    def _deletion(self) -> Revision | None:
        """The first revision that shows it."""
        return next((each for each in self._revisions if is_going(each)), None)

    @property
    def _undecided(self) -> list[Key]:
        """The dependents, past and present, that the controller may have made once for all samples."""
        lineage = self._lineage
        return [key for key in lineage.dependents(self.name) if lineage.may_be_shared(key, self.name)]

    def _summary(self) -> Json:
        """What was tested."""
        last = [each for each in self._revisions if not is_going(each)][-1:]
        dependents, shared = self._lineage.dependents(self.name), self._lineage.shared
        return {
            "kind": self.kind.name,
            "name": self.name,
            "state": readiness.state(last[0].object if last else self.latest),
            "dependents": [
                *sorted(map(str, dependents)),
                *sorted(f"{each} (shared by all samples)" for each in shared),
            ],
        }

    def _written_by(self, subject: str, actors: Collection[str]) -> Condition:
        """The controller has changed it, or made something for it."""

        def matches(entry: Entry) -> bool:
            if not isinstance(entry, Write) or entry.actor not in actors or entry.refused:
                return False
            if self.name in entry.name:
                return entry.resource != "events" and entry.verb != "delete"
            made = self._lineage.created_by(entry)
            return not entry.key.is_lease and made in self._lineage.dependents(self.name)

        return occurred(self._history, f"{subject} has reconciled {self}", matches, since=self._since)

    def _changed(self, subject: str) -> Condition:
        """The same for a controller whose writes we cannot see, only their effects."""
        first = self._revisions[0]

        def matches(entry: Entry) -> bool:
            if not isinstance(entry, Revision) or entry.deleted:
                return False
            if entry.metadata["uid"] == self.uid:
                return _marks(entry.object) != _marks(first.object)
            return entry.key in self._lineage.dependents(self.name)

        return occurred(self._history, f"{subject} has reconciled {self}", matches, since=self._since)

    def _dependents_at(self, moment: int) -> list[Revision]:
        revisions = (self._history.revision_at(key, moment) for key in self._lineage.dependents(self.name))
        return [each for each in revisions if each and not each.deleted]

    def _left_at(self, moment: int) -> list[Revision]:
        return [each for each in self._dependents_at(moment) if each.key.kind not in self._keeps]


def controller_finalizers(found: Json) -> set[str]:
    """Those that are neither Kubernetes' own nor lastrites'."""
    finalizers = found["metadata"].get("finalizers", [])
    return {each for each in finalizers if each != HOLD and not _BUILT_IN_FINALIZER.fullmatch(each)}


def is_going(revision: Revision) -> bool:
    return revision.deleted or "deletionTimestamp" in revision.metadata


def owner_uids(found: Json) -> list[str]:
    return [owner["uid"] for owner in found["metadata"].get("ownerReferences", [])]


def _marks(found: Json) -> list[object]:
    """What a controller leaves on an object that it has seen."""
    metadata = found["metadata"]
    return [found.get("status"), *(metadata.get(each) for each in ("finalizers", "labels", "annotations"))]
