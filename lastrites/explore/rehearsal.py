"""A run without faults, from which the search learns what is right and what could go wrong."""

from collections.abc import Callable
from typing import Literal

from lastrites import timeouts
from lastrites.explore.actors import deleted_by_workload, restart_subject
from lastrites.explore.planning import first_faults
from lastrites.explore.state import END, State, observe, present, stored
from lastrites.explore.steps import StepByStep
from lastrites.facts.objects import is_terminating
from lastrites.kube.kinds import Json
from lastrites.names import HOLD
from lastrites.scenario.assertions import let_time_pass
from lastrites.scenario.run import ScenarioRun

# After each step a `quick` run waits for quiet, and a `patient` one for a quiet retry interval.
# A `lingering` one also lets the objects age, and restarts the subject. Whatever status that changes, the
# subject does not keep current, so any delay would change it too.
Pace = Literal["quick", "patient", "lingering"]


class Rehearsal(StepByStep):
    def __init__(self, run: ScenarioRun, pace: Pace = "quick") -> None:
        super().__init__(run)
        self._pace = pace
        self._states: dict[str, Json] = {}
        self._unreliable: set[str] = set()
        self._lateness = 0.0  # the longest that a step's state went on changing after the subject fell quiet

    def perform(self, workload: Callable[[], object]) -> Json:
        run = self.run
        run.needs_own_subject("inject faults")
        self.play(workload)
        return {
            "states": self._states,
            "unreliable": sorted(self._unreliable),
            "lateness": self._lateness,
            "deletes": deleted_by_workload(run),
            "faults": [each.as_json() for each in first_faults(run, self.steps)],
        }

    def end(self, step: str) -> None:
        run = self.run
        run.liveness.settle(canary=False)
        if step != END:
            self._await_stable_state()
        state = observe(run)
        self.losses.add_what_stands()
        if self._pace == "lingering" and step != END:
            if not self._states:
                let_time_pass(run.subject.retry_seconds, "as long as a fault may delay things")
            restart_subject(run)
            run.liveness.settle()
            self._unreliable |= _changed_parts_of_status(state, observe(run))
        self._states[step] = stored(state | self.losses.as_state())

    def _await_stable_state(self) -> None:
        """Quiet is not enough: a controller may wait on a timer in the middle of its work."""
        run, liveness = self.run, self.run.liveness
        window = 0 if self._pace == "quick" else liveness.retry_seconds + liveness.quiet_seconds
        began, before = run.history.seconds, observe(run)
        run.waiter.until(
            lambda: liveness.is_quiet(window) and not self._deletion_is_under_way(),
            window + timeouts.scaled(run.subject.timeout_seconds),
        )
        run.liveness.settle(canary=False)
        if observe(run) != before:
            self._lateness = max(self._lateness, run.history.seconds - liveness.activity.silence - began)

    def _deletion_is_under_way(self) -> bool:
        terminating = [each for each in present(self.run) if is_terminating(each)]
        return bool(terminating) and not any(HOLD in it.metadata.get("finalizers", []) for it in terminating)


def _changed_parts_of_status(before: State, after: State) -> set[str]:
    changed = (each for each in before | after if before.get(each) != after.get(each))
    return {str(each.status_part) for each in changed if each.status_part}
