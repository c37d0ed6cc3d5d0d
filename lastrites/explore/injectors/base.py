"""What a trial asks of every fault."""

import time
from contextlib import suppress

from lastrites.explore.actors import Deletes
from lastrites.explore.plan import PlannedFault
from lastrites.explore.state import Difference
from lastrites.history.entries import Note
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
    deletes_objects = False  # then their dependents may rightly go too

    def __init__(
        self, run: ScenarioRun, fault: PlannedFault, deletes: Deletes, previous: "Injector | None"
    ) -> None:
        self.run, self.fault, self.deletes, self.previous = run, fault, deletes, previous
        self.struck_at: int | None = None  # the moment from which the subject is recovering

    @property
    def fired(self) -> bool:
        return self.struck_at is not None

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

    def _has_done_what_it_can(self, since: float) -> bool:
        waited, window = time.monotonic() - since, self.run.liveness.quiet_seconds
        quiet = min(waited, self.run.history.quiet_seconds) >= 2 * window
        return quiet or waited >= _LONGEST_HOLD_IN_QUIET_WINDOWS * window

    def _let_the_subject_react(self) -> None:
        with suppress(Unsettled):  # a canary may need the very object that the fault is holding
            self.run.liveness.settle()
