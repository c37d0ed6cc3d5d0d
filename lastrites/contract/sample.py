"""An object made from the user's sample, and what the controller makes for it."""

from collections.abc import Collection

from lastrites.contract.template import Template
from lastrites.facts import status
from lastrites.facts.entries import Life
from lastrites.facts.objects import controller_finalizers, is_live
from lastrites.facts.ownership import Ownership
from lastrites.facts.problems import Problem, left_over
from lastrites.history.conditions import Condition, claimed
from lastrites.history.entries import Revision
from lastrites.kube.kinds import POD, Json, dig
from lastrites.results.problems import describe
from lastrites.scenario.objects import Object


class Sample(Object):
    def __init__(
        self, made: Object, template: Template, since: int, ownership: Ownership, keeps: Collection[str]
    ) -> None:
        super().__init__(made.cluster, made.kind, made.name, made.uid, made.namespace)
        self.template, self.since = template, since
        # The moment when it was first ready, if nothing had got in its way, and what it was made from then.
        self.undisturbed: tuple[int, Template] | None = None
        self._ownership, self._keeps = ownership, keeps

    @property
    def dependents(self) -> list[Object]:
        """Those in Kubernetes that exist now, of whatever kind."""
        present = self.dependents_at(self._history.now)
        return [Object.at(self.cluster, each) for each in present if each.key.cluster == self.key.cluster]

    @property
    def has_no_dependents(self) -> Condition:
        """Kinds that the subject is declared to keep do not count."""
        return claimed(
            self._history,
            f"{self} has no dependents left",
            lambda moment: not self.left_at(moment),
            lambda moment: list(map(describe, self.left_at(moment))),
            self.key,
        )

    @property
    def revisions(self) -> list[Revision]:
        revisions = self._history.revisions(self.key)
        # It has no UID once the explorer has made it again.
        return [it for it in revisions if it.uid == self.uid or (not self.uid and it.index >= self.since)]

    @property
    def deletion(self) -> Revision | None:
        """The first revision that shows it."""
        return next((each for each in self.revisions if not is_live(each)), None)

    @property
    def had_a_finalizer(self) -> bool:
        return any(controller_finalizers(each.object) for each in self.revisions)

    @property
    def had_something_to_lose(self) -> bool:
        return self.had_a_finalizer or bool(self._ownership.dependents(self.key))

    @property
    def had_finished(self) -> bool:
        """It had Pods when it was deleted, and all had run to their end."""
        dependents = self.dependents_at(self.deletion.index) if self.deletion else []
        pods = (each.object for each in dependents if each.key.kind == POD.name)
        return {dig(each, "status", "phase") for each in pods} == {"Succeeded"}

    @property
    def life(self) -> Life:
        """Up to now."""
        ready_at = self.undisturbed[0] if self.undisturbed else None
        return Life(self.key, str(self.uid), self.since, ready_at, self._history.now)

    def dependents_at(self, moment: int) -> list[Revision]:
        revisions = (self._history.revision_at(key, moment) for key in self._ownership.dependents(self.key))
        return [each for each in revisions if each and not each.deleted]

    def left_at(self, moment: int) -> list[Problem]:
        return left_over(
            (each for each in self.dependents_at(moment) if each.key.kind not in self._keeps), self.key
        )

    def summary(self) -> Json:
        """What was tested."""
        last = [each.object for each in self.revisions if is_live(each)][-1:] or [self.latest]
        shared = (f"{each} (shared by all samples)" for each in self._ownership.shared)
        return {
            "kind": self.kind.name,
            "name": self.name,
            "state": state_of(last[0]),
            "dependents": [*sorted(map(str, self._ownership.dependents(self.key))), *sorted(shared)],
        }


def state_of(found: Json) -> str:
    """In a few words, such as `Ready=True`."""
    return (
        ", ".join(f"{name}={value}" for name, value in status.summary(found).items()) or "no state reported"
    )
