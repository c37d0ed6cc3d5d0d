"""One run of a workload with a plan's faults, judged after every step."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from lastrites import timeouts
from lastrites.errors import NotApplicable
from lastrites.explore import healing, oracles
from lastrites.explore.actors import Deletes, made_by_workload, yet_to_delete
from lastrites.explore.injectors.base import CutShort
from lastrites.explore.injectors.choose import injectors_for
from lastrites.explore.plan import Plan, PlannedFault
from lastrites.explore.planning import second_faults
from lastrites.explore.state import END, TERMINATING, Difference, Reference, observe
from lastrites.explore.steps import StepByStep
from lastrites.history.conditions import Fact
from lastrites.host.process import Crashed
from lastrites.kube.api import tolerating
from lastrites.names import OUTSIDE
from lastrites.scenario.liveness import Unsettled
from lastrites.scenario.objects import Object
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun

# A controller may also look again on a slower timer than its retries.
PATIENCE = 3
# Where Pods run, Kubernetes looks once a minute for volumes that it should have detached.
_SLOWEST_TIMER_OF_A_FULL_CLUSTER = 70


class Trial(StepByStep):
    """With `deletes`, a run that is cut short can be brought to its end."""

    def __init__(self, run: ScenarioRun, plan: Plan, reference: Reference, deletes: Deletes = ()) -> None:
        super().__init__(run)
        self._plan, self._reference, self._deletes = plan, reference, deletes
        self._injectors = injectors_for(run, plan, deletes)
        self._recovered: tuple[str, int] | None = None  # from the first fault: in which step, and when
        # Time for the subject's own work, and for two of its retries.
        run.waiter.patience = reference.lateness + 3 + 2 * run.subject.retry_seconds

    def perform(
        self, workload: Callable[[], object], *, patient: bool = False, probing: bool = False
    ) -> None:
        """Raises a Violation if an oracle objects, and NotApplicable if a fault never fired.

        `probing` goes on after a violation, to learn whether it would have healed.
        """
        run, waiter = self.run, self.run.waiter
        slowest_timer = _SLOWEST_TIMER_OF_A_FULL_CLUSTER if run.clusters.setup.full else 0
        longest = max(PATIENCE * waiter.patience, run.subject.timeout_seconds, slowest_timer)
        waiter.patience = longest if patient else waiter.patience
        waiter.while_waiting = lambda: any(each.advance() for each in self._injectors)
        try:
            violation = self._violation(workload)
        finally:
            waiter.while_waiting = None
        if not all(each.fired for each in self._injectors):
            wrong = f", and yet: {violation.summary}" if violation else ""
            raise NotApplicable(f"inconclusive: the fault never fired{wrong}")
        if violation:
            run.faults.lift_all()
            raise healing.probe(run, violation, longest) if probing else violation

    @property
    def needs(self) -> str:
        """What a real cluster must be like for these faults to happen, if not any will do."""
        return "; ".join(each.needs for each in self._injectors if each.needs)

    def second_faults(self) -> list[PlannedFault]:
        """After a run with one plain fault that ended well: where another could strike in the recovery."""
        if len(self._injectors) != 1 or (first := self._injectors[0]).fault.then_delete:
            return []
        step, until = self._recovered or (self.current, self.run.history.now)
        return second_faults(self.run, first.fault, step, range(first.struck_at or 0, until))

    def begin(self, step: str) -> None:
        for each in self._injectors:
            each.step_begins(step)

    def end(self, step: str) -> None:
        if any(each.outlasts(step) for each in self._injectors):
            return
        self._judge(step)
        self.losses.add_what_stands()
        fired_before = self._fired
        for each in self._injectors:
            each.step_judged(step)
        if self._fired != fired_before:
            self._judge(step)
            self.losses.add_what_stands()
        if self._fired and not self._recovered:
            self._recovered = step, self.run.history.now

    @property
    def _fired(self) -> int:
        return sum(each.fired for each in self._injectors)

    def _violation(self, workload: Callable[[], object]) -> oracles.Violation | None:
        run = self.run
        try:
            try:
                self.play(workload)
            except CutShort as cut:
                self._end_early(cut.in_use)
            oracles.judge_refusals(run)
            return oracles.panic(run)
        except oracles.Violation as violation:
            return oracles.panic(run) or violation
        except WrongState as wrong:
            found = oracles.panic(run) or oracles.refused_again(run)
            return found or oracles.unfinished(run, wrong)
        except Unsettled as unsettled:
            return oracles.panic(run) or oracles.refused_again(run) or oracles.unsettled(run, str(unsettled))
        except Crashed as crash:
            for recorder in run.clusters.recorders.values():
                recorder.plane.check()  # that would be our trouble, not the subject's
            return oracles.crashed(str(crash))

    def _end_early(self, in_use: Object | None) -> None:
        """Delete what the workload would have. The rest may differ now, but nothing may be left over."""
        self.run.steps.title = "the life cycle is brought to its end"
        self.run.waiter.patience = max(self.run.waiter.patience, self.run.subject.timeout_seconds)
        self._await_quiet()
        for each in yet_to_delete(self.run, self._deletes):
            with tolerating(404):
                each.delete()
        if in_use and self._delete_users_of(in_use):
            # Others may have gone in an order that the subject does not support.
            self._judge(END, lambda it: it.is_surplus(TERMINATING) and it.group.kind == in_use.key.kind)
        else:
            self._judge(END, lambda it: it.is_leftover)

    def _delete_users_of(self, protected: Object) -> bool:
        """A finalizer may rightly keep an object while others use it. True if more had to be deleted."""
        run, deleted = self.run, False
        for user in reversed(made_by_workload(run, canaries=True)):
            self._await_quiet()
            if protected.gone.holds(run.history.now):
                break
            if user.live.holds(run.history.now):
                deleted = True
                with tolerating(404):
                    user.delete()
        return deleted

    def _await_quiet(self) -> None:
        with suppress(Unsettled):  # it may rightly keep asking for what the fault has taken
            self.run.liveness.settle(canary=False)

    def _judge(self, step: str, matters: Callable[[Difference], bool] = lambda each: True) -> None:
        run, injectors = self.run, self._injectors

        @lru_cache(maxsize=1)
        def differences(moment: int) -> list[Difference]:
            found = filter(matters, self._reference.differences(step, observe(run)))
            return [each for each in found if not self._is_explained(each)]

        def converged() -> bool:
            is_over = run.liveness.is_quiet() and not any(each.pending for each in injectors)
            if is_over and not differences(run.history.now):
                run.clusters.catch_up_outside()  # an inventory sends no events
            return is_over and not differences(run.history.now)

        unsettled, left = None, []
        if not run.waiter.until(converged, timeouts.scaled(run.waiter.patience)):
            try:
                run.liveness.settle()
            except Unsettled as error:
                unsettled = error  # what is wrong with the objects says more, and may well be the cause
            left = differences(run.history.now)
        self._judge_losses(step)
        if left:
            violation = oracles.unlike_reference(run, step, left)
            violation.found += [Fact(str(unsettled).splitlines()[0])] if unsettled else []
            raise oracles.refused_again(run) or violation
        if unsettled:
            raise unsettled

    def _is_explained(self, difference: Difference) -> bool:
        """Each deletion that a fault adds may leave one more of what the subject keeps on purpose."""
        kind = OUTSIDE if difference.group.cluster == OUTSIDE else difference.group.kind
        is_kept = kind in self.run.subject.keeps and difference.aspect != TERMINATING
        return any(
            each.explains(difference) or (is_kept and each.fired and each.fault.deletes_objects)
            for each in self._injectors
        )

    def _judge_losses(self, step: str) -> None:
        struck = [each for each in self._injectors if each.fired]
        if not any(each.fault.deletes_objects for each in struck):
            since = min((each.struck_at or 0 for each in struck), default=0)
            excess = self._reference.excess_losses(step, self.losses.as_state())
            if violation := oracles.harm(self.run, step, excess, self.losses.so_far(), since):
                raise violation
