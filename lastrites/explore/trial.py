"""One run of a workload: without faults to learn from, or with one and judged after every step."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from lastrites import timeouts
from lastrites.errors import NotApplicable
from lastrites.explore import oracles
from lastrites.explore.plan import Plan
from lastrites.explore.planning import openings
from lastrites.explore.saboteurs import CutShort, Saboteur, judge_refusals, made_by_workload, saboteur_for
from lastrites.explore.state import (
    COUNT,
    END,
    TERMINATING,
    Difference,
    Reference,
    State,
    general,
    observe,
    status_part,
)
from lastrites.history.entries import Write, is_canary
from lastrites.host.process import Crashed
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import Json
from lastrites.scenario.assertions import let_time_pass
from lastrites.scenario.cluster import SCENARIO
from lastrites.scenario.conditions import Fact
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.stage import Stage, Unsettled

# A controller may also look again on a slower timer than its retries.
_PATIENCE = 3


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
    """A fault-free run.

    One that lingers also lets the objects age and restarts the subject between steps. Whatever status that
    changes, the subject does not keep current, so any delay would change it too.
    """

    def __init__(self, stage: Stage, *, linger: bool) -> None:
        super().__init__(stage)
        self._linger = linger
        self._states: dict[str, State] = {}
        self._lagging: set[str | None] = set()

    def end(self, step: str) -> None:
        stage = self.stage
        stage.settle(canary=False)
        before = self._states[step] = observe(stage)
        if self._linger and step != END:
            if len(self._states) == 1:
                let_time_pass(2 * stage.subject.retry_seconds, "as long as a fault may delay things")
            for controller in stage.controllers:
                controller.restart()
            stage.settle()
            after = observe(stage)
            self._lagging |= {
                status_part(name) for name in before | after if before.get(name) != after.get(name)
            }

    def run(self, workload: Callable[[], object]) -> Json:
        self.stage.needs_own_subject("inject faults")
        self.play(workload)
        deletes = [
            [each.place, each.resource, general(self.stage, each.name)]
            for each in self.stage.history.entries
            if isinstance(each, Write)
            and (each.actor, each.verb) == (SCENARIO, "delete")
            and not is_canary(each)
        ]
        plans = [each.as_json() for each in openings(self.stage, self.steps)]
        found: Json = {"states": self._states, "deletes": deletes}
        return found | (
            {"lagging": sorted(filter(None, self._lagging))} if self._linger else {"plans": plans}
        )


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

    def run(self, workload: Callable[[], object], *, patient: bool = False) -> None:
        """Raises a Violation if an oracle objects, and NotApplicable if the fault never fired."""
        if patient:
            self.stage.assertion_seconds *= _PATIENCE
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
        """Delete what the workload would have. The rest may differ now, but nothing may be left over."""
        self.stage.step = "the life cycle is brought to its end"
        self.stage.settle(canary=False)
        for each in made_by_workload(self.stage):
            if (each.key.place, each.kind.plural, general(self.stage, each.name)) in self._deletes:
                with tolerating(404):
                    each.delete()
        self._judge(END, lambda each: each.is_surplus(COUNT) or each.is_surplus(TERMINATING))

    def _judge(self, step: str, matters: Callable[[Difference], bool] = lambda each: True) -> None:
        stage = self.stage

        @lru_cache(maxsize=1)
        def differences(moment: int) -> list[Difference]:
            return list(filter(matters, self._reference.differences(step, observe(stage))))

        def converged() -> bool:
            quiet = stage.history.quiet_seconds >= stage.quiet_seconds
            return quiet and not self._saboteur.pending and not differences(stage.history.now)

        if stage.wait(converged, timeouts.scaled(stage.assertion_seconds)):
            return
        stage.settle()
        if left := differences(stage.history.now):
            raise oracles.refused_again(stage) or oracles.unlike_reference(
                stage, step, left, self._reference.states[step]
            )
