"""An object made from the user's sample, and what the controller makes for it."""

from collections import Counter
from collections.abc import Collection

from lastrites.history.entries import Entry, Revision, Write
from lastrites.kube.kinds import Json
from lastrites.own.lineage import Lineage
from lastrites.scenario.conditions import Condition, Fact, occurred
from lastrites.scenario.objects import Object


class Sample(Object):
    def __init__(self, made: Object, since: int, lineage: Lineage, keeps: Collection[str]) -> None:
        super().__init__(made.cluster, made.kind, made.name, made.uid)
        self._since, self._lineage, self._keeps = since, lineage, keeps

    @property
    def dependents(self) -> list[Object]:
        """Those that exist now, of whatever kind."""
        kinds = {kind.name: kind for kind in list(self.cluster.recorder.watches)}
        return [
            Object(self.cluster, kinds[each.key.kind], each.key.name, each.metadata["uid"])
            for each in self._dependents_at(self._history.now)
        ]

    @property
    def has_no_dependents(self) -> Condition:
        """Kinds that the subject is declared to keep do not count."""

        def left(moment: int) -> list[Revision]:
            return [each for each in self._dependents_at(moment) if each.key.kind not in self._keeps]

        return Condition(
            f"{self} has no dependents left",
            lambda moment: not left(moment),
            lambda moment: [Fact(f"left behind: {each}", each.index) for each in left(moment)],
        )

    def _census(self, moment: int, ignoring_owner: str | None = None) -> Counter[str]:
        """The number of live dependents of each kind."""
        return Counter(
            each.key.kind
            for each in self._dependents_at(moment)
            if "deletionTimestamp" not in each.metadata
            and {owner["uid"] for owner in each.metadata.get("ownerReferences", [])} != {ignoring_owner}
        )

    def is_equipped_like(self, predecessor: "Sample", moment: int) -> Condition:
        """It has as many dependents of each kind as an earlier object of its name had at that moment."""
        wanted = predecessor._census(moment)

        def words(census: Counter[str]) -> str:
            return ", ".join(f"{number} {kind}" for kind, number in sorted(census.items())) or "none"

        return Condition(
            f"the new {self} has the dependents that the old one had ({words(wanted)})",
            lambda now: self._census(now, predecessor.uid) >= wanted,
            lambda now: [Fact(f"its own dependents: {words(self._census(now, predecessor.uid))}")],
        )

    def _written_by(self, actor: str) -> Condition:
        """The controller has changed it, or made something for it."""

        def matches(entry: Entry) -> bool:
            if not isinstance(entry, Write) or entry.actor != actor or entry.refused:
                return False
            named = self.name in entry.name and entry.resource != "events" and entry.verb != "delete"
            return named or self._lineage.created_by(entry) in self._lineage.dependents(self.name)

        return occurred(self._history, f"{actor} has taken up {self}", matches, since=self._since)

    def _changed(self, actor: str) -> Condition:
        """The same for a controller whose writes we cannot see, only their effects."""
        first = next(each for each in self._history.revisions(self.key) if each.metadata["uid"] == self.uid)

        def matches(entry: Entry) -> bool:
            if not isinstance(entry, Revision) or entry.deleted:
                return False
            if entry.metadata["uid"] == self.uid:
                return _marks(entry.object) != _marks(first.object)
            return entry.key in self._lineage.dependents(self.name)

        return occurred(self._history, f"{actor} has taken up {self}", matches, since=self._since)

    def _dependents_at(self, moment: int) -> list[Revision]:
        revisions = (self._history.revision_at(key, moment) for key in self._lineage.dependents(self.name))
        return [each for each in revisions if each and not each.deleted]


def _marks(found: Json) -> list[object]:
    """What a controller leaves on an object that it has seen."""
    metadata = found["metadata"]
    return [found.get("status"), *(metadata.get(each) for each in ("finalizers", "labels", "annotations"))]
