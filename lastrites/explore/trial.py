"""One run of a workload: without faults to learn from, or with one and judged after every step."""

from collections.abc import Callable, Sequence

from lastrites import timeouts
from lastrites.errors import NotApplicable
from lastrites.explore import oracles
from lastrites.explore.plan import Plan
from lastrites.explore.planning import openings
from lastrites.explore.saboteurs import CutShort, Saboteur, judge_refusals, made_by_workload, saboteur_for
from lastrites.explore.state import COUNT, END, TERMINATING, Difference, Reference, State, general, observe
from lastrites.history.entries import Write, is_canary
from lastrites.host.process import Crashed
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import Json
from lastrites.scenario.cluster import SCENARIO
from lastrites.scenario.conditions import Fact
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.stage import Stage, Unsettled


class _Run:
    """Follows a workload's outermost steps, and gives each a title of its own."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.steps: dict[str, range] = {}
        self._current, self._began, self._depth = "", 0, 0
        stage.before_step.append(self._enter)
        stage.after_step.append(self._leave)

    def begin(self, step: str) -> None: ...

    def end(self, step: str) -> None: ...

    def play(self, workload: Callable[[], object]) -> None:
        workload()
        self._enter(END)
        self._leave(END)

    def _enter(self, title: str) -> None:
        self._depth += 1
        if self._depth == 1:
            title = general(self.stage, title)
            self._current = f"{title} ({len(self.steps) + 1})" if title in self.steps else title
            self._began = self.stage.history.now
            self.begin(self._current)

    def _leave(self, title: str) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.end(self._current)
            self.steps[self._current] = range(self._began, self.stage.history.now)


class Rehearsal(_Run):
    """A fault-free run. One that lingers shows what changes with mere time, so that this is masked too."""

    def __init__(self, stage: Stage, *, linger: bool) -> None:
        super().__init__(stage)
        self._window = stage.quiet_seconds * (6 if linger else 1)
        self._states: dict[str, State] = {}

    def end(self, step: str) -> None:
        stage = self.stage
        stage.wait(lambda: stage.history.quiet_seconds >= self._window, timeouts.scaled(timeouts.ASSERTION))
        stage.settle(canary=False)
        self._states[step] = observe(stage)

    def run(self, workload: Callable[[], object]) -> Json:
        self.play(workload)
        self.stage.needs_own_subject("inject faults")
        deletes = [
            [each.place, each.resource, general(self.stage, each.name)]
            for each in self.stage.history.entries
            if isinstance(each, Write)
            and (each.actor, each.verb) == (SCENARIO, "delete")
            and not is_canary(each)
        ]
        plans = [each.as_json() for each in openings(self.stage, self.steps)]
        return {"states": self._states, "plans": plans, "deletes": deletes}


class Trial(_Run):
    """`deletes` names the objects that the workload deletes, so that a run that is cut short can be ended."""

    def __init__(
        self, stage: Stage, plan: Plan | None, reference: Reference, deletes: Sequence[Sequence[str]] = ()
    ) -> None:
        super().__init__(stage)
        self._plan, self._reference, self._deletes = plan, reference, [tuple(each) for each in deletes]
        self._saboteur = saboteur_for(stage, plan) if plan else Saboteur(stage, Plan("fail", ""))
        # Time for the subject's own work, and for two of its retries.
        stage.assertion_seconds = 2 * stage.subject.retry_seconds + 3
        stage.interlude = self._saboteur.interlude

    def run(self, workload: Callable[[], object]) -> None:
        """Raises a Violation if an oracle objects, and NotApplicable if the fault never fired."""
        try:
            violation = self._violation(workload)
        finally:
            self.stage.interlude = None
        if self._plan and not self._saboteur.fired:
            wrong = f", and yet: {violation.summary}" if violation else ""
            raise NotApplicable(f"inconclusive: the fault never fired{wrong}")
        if violation:
            raise violation

    def begin(self, step: str) -> None:
        if self._plan and step == self._plan.step:
            self._saboteur.step_begins()

    def end(self, step: str) -> None:
        self._judge(step)
        if self._plan and step == self._plan.step:
            before = self.stage.history.now
            self._saboteur.step_ended()
            if self.stage.history.now > before:
                self._judge(step)

    def _violation(self, workload: Callable[[], object]) -> oracles.Violation | None:
        stage = self.stage
        try:
            try:
                self.play(workload)
            except CutShort:
                self._end_early()
            judge_refusals(stage)
            return oracles.panic(stage)
        except oracles.Violation as violation:
            return oracles.panic(stage) or violation
        except WrongState as wrong:
            found = oracles.panic(stage) or oracles.refused_again(stage)
            return found or oracles.unfinished(stage, wrong.expected, wrong.found)
        except Unsettled as unsettled:
            summary = str(unsettled).splitlines()[0]
            endless = oracles.Violation(
                "the subject settles", [Fact(str(unsettled))], "never-converged", summary, []
            )
            return oracles.panic(stage) or oracles.refused_again(stage) or endless
        except Crashed as crash:
            for cluster in stage.clusters.values():
                cluster.plane.check()  # that would be our trouble, not the subject's
            return oracles.crashed(str(crash))

    def _end_early(self) -> None:
        """Delete what the workload would have. The rest may rightly differ now, but nothing may be left over."""
        self.stage.step = "the life cycle is brought to its end"
        self.stage.settle(canary=False)
        for each in made_by_workload(self.stage):
            if (each.key.place, each.kind.plural, general(self.stage, each.name)) in self._deletes:
                with tolerating(404):
                    each.delete()
        self._judge(END, lambda each: each.is_surplus(COUNT) or each.is_surplus(TERMINATING))

    def _judge(self, step: str, matters: Callable[[Difference], bool] = lambda each: True) -> None:
        stage = self.stage

        def differences() -> list[Difference]:
            return list(filter(matters, self._reference.differences(step, observe(stage))))

        def converged() -> bool:
            quiet = stage.history.quiet_seconds >= stage.quiet_seconds
            return quiet and not self._saboteur.pending and not differences()

        if stage.wait(converged, timeouts.scaled(stage.assertion_seconds)):
            return
        stage.settle()
        if left := differences():
            raise oracles.refused_again(stage) or oracles.unlike_reference(stage, step, left)
