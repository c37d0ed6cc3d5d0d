"""What a trial asks of every fault."""

from contextlib import suppress

from lastrites.explore.actors import Deletes, yet_to_delete
from lastrites.explore.plan import PlannedFault
from lastrites.explore.state import Difference
from lastrites.history.entries import Note
from lastrites.kube.api import tolerating
from lastrites.scenario.liveness import Unsettled
from lastrites.scenario.objects import Object
from lastrites.scenario.run import ScenarioRun

# A subject that polls for what is being held never goes quiet.
_LONGEST_HOLD_IN_QUIET_WINDOWS = 10


class CutShort(Exception):
    """The fault has taken something that the rest of the workload needs."""

    def __init__(self, in_use: Object | None = None) -> None:
        self.in_use = in_use  # the fault deleted it, and it has not gone


class Injector:
    def __init__(
        self, run: ScenarioRun, fault: PlannedFault, deletes: Deletes, previous: "Injector | None"
    ) -> None:
        self.run, self.fault, self.deletes, self.previous = run, fault, deletes, previous
        self.struck_at: int | None = None  # the moment from which the subject is recovering
        self.needs = ""  # of a real cluster, if this fault cannot happen on every one
        self._has_deleted = False

    @property
    def has_struck(self) -> bool:
        return self.struck_at is not None

    @property
    def fired(self) -> bool:
        """All of it has happened, its deletion too."""
        return self.has_struck and (self._has_deleted or not self.fault.deletes_early)

    @property
    def pending(self) -> bool:
        """It has fired and has not been lifted, so it is too early to judge."""
        return False

    def step_begins(self, step: str) -> None: ...

    def outlasts(self, step: str) -> bool:
        """The step has run. Whether the fault goes on into the next, so that this one cannot be judged."""
        return False

    def step_judged(self, step: str) -> None: ...

    def advance(self) -> bool:
        """Called whenever the workload waits: the chance to lift the fault. True if anything was done."""
        return False

    def explains(self, difference: Difference) -> bool:
        """Whether a correct subject, too, may differ so from the fault-free runs after this fault."""
        return False

    def _strike(self) -> None:
        self.run.history.record(Note(f"fault: {self.fault}"))
        self.struck_at = self.run.history.now

    def _delete_early(self) -> None:
        self.run.clusters.catch_up()
        for each in yet_to_delete(self.run, self.deletes):
            self._has_deleted = True
            with tolerating(404):
                each.delete()

    def _has_done_what_it_can(self, since: float) -> bool:
        liveness, waited = self.run.liveness, self.run.history.seconds - since
        window = liveness.quiet_seconds
        return liveness.is_quiet(2 * window, since=since) or waited >= _LONGEST_HOLD_IN_QUIET_WINDOWS * window

    def _let_the_subject_react(self) -> None:
        with suppress(Unsettled):  # a canary may need the very object that the fault is holding
            self.run.liveness.settle()
