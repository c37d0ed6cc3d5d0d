"""Which objects have been deleted, of those that stood at the end of a step.

One that comes and goes within a step does not count: a subject may take back what it has only begun.
"""

from collections import Counter

from lastrites.explore.state import DELETED, Group, Observation, State, present
from lastrites.facts.objects import is_live
from lastrites.history.entries import Key, Revision
from lastrites.scenario.run import ScenarioRun


class Losses:
    def __init__(self, run: ScenarioRun) -> None:
        self._run = run
        self._standing: dict[tuple[Key, str], None] = {}  # by key and UID, in order

    def add_what_stands(self) -> None:
        live = filter(is_live, present(self._run))
        self._standing |= dict.fromkeys((each.key, each.uid) for each in live)

    def so_far(self) -> list[Revision]:
        """For each, the revision with which its deletion began."""
        revisions = self._run.history.revisions
        ends = (
            next((each for each in revisions(key) if each.uid == uid and not is_live(each)), None)
            for key, uid in self._standing
        )
        return [each for each in ends if each]

    def as_state(self) -> State:
        return dict(Counter(Observation(Group.of(each.key), DELETED) for each in self.so_far()))
