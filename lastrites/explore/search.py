"""The search itself: learn from fault-free runs, try each plan, and replay whatever goes wrong."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.explore.dispatch import Dispatcher, Job
from lastrites.explore.findings import REPLAYS, Finding, Occurrence, cause_of, damage_of
from lastrites.explore.plan import ORDERS, Plan, PlannedFault
from lastrites.explore.planning import agreed, digest, in_order
from lastrites.explore.rehearsal import Pace
from lastrites.explore.state import Reference
from lastrites.kube.kinds import Json


@dataclass(frozen=True)
class Scope:
    kinds: Collection[str]
    words: Collection[str]  # a plan's description must have one of these
    seed: int
    budget: int | None  # for each depth
    controls: int
    depth: int
    shard: tuple[int, int]  # which, from 1, of how many


class Search:
    def __init__(self, workload: str, scope: Scope, results: Path, on_news: Callable[[str], None]) -> None:
        self.workload, self.scope, self._results, self._on_news = workload, scope, results, on_news
        self.available = 0
        self.planned: list[Plan] = []
        self.trials: list[Json] = []
        self.findings: dict[str, Finding] = {}
        self.rehearsal: Json = {}
        self._reference = Reference()
        self._deeper: list[Plan] = []
        self._controls = range(scope.shard[0], scope.controls + 1, scope.shard[1])

    def run(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, scope = dispatcher, self.scope
        faults = self._learn()
        plans = self._in_order(it for it in map(Plan, faults) if any(word in str(it) for word in scope.words))
        for number in self._controls:
            self._submit(f"control run {number}", Plan(), partial(self._tried, Plan()))
        which, shards = scope.shard
        self._try([each for each in plans[: scope.budget] if digest(each) % shards == which - 1], len(plans))
        if scope.depth > 1:
            # Requests that only a recovery makes are those that its author is least likely to have tested.
            usual = {replace(each, nth=1) for each in faults}
            deeper = sorted(self._in_order(self._deeper), key=lambda it: replace(it[-1], nth=1) in usual)
            self._try(deeper[: scope.budget], len(deeper), "plans with a second fault")

    def _in_order(self, plans: Iterable[Plan]) -> list[Plan]:
        return in_order(plans, self.scope.kinds, self.scope.seed)

    def _learn(self) -> set[PlannedFault]:
        self._on_news(f"running {self.workload} 4 times without faults")
        lingering, *runs = self._rehearse(["lingering", "quick", "quick"])
        # If each of those was its worker's first, they agree on what only a first run shows.
        runs += self._rehearse(["quick"], first=3)
        if lingering["lateness"]:
            self._on_news("the subject pauses in its work, so running it 3 more times, slowly")
            runs = self._rehearse(["patient", "patient", "patient"])
        self.rehearsal, self._reference = runs[0], Reference.learn([*runs, lingering])
        return agreed([[PlannedFault(**each) for each in run["faults"]] for run in runs])

    def _rehearse(self, paces: list[Pace], first: int = 0) -> list[Json]:
        replies: dict[int, Json] = {}

        def study(number: int, reply: Json) -> None:
            self._require_success(reply)
            replies[number] = reply

        for number, pace in enumerate(paces, first):
            self._dispatcher.submit(
                Job(f"without-faults-{pace}-{number}", {"pace": pace}, partial(study, number))
            )
        self._dispatcher.finish()
        return [replies[number] for number in sorted(replies)]

    def _require_success(self, reply: Json) -> None:
        if "ended" in reply:
            raise LastritesError(reply["ended"])
        if (result := reply["result"]).outcome != "right":
            lines = [
                f"{self.workload} must work without faults, and its verdict is {result.verdict}",
                *result.explanation,
                *([f"evidence: {self._results / result.evidence}"] if result.evidence else []),
            ]
            raise LastritesError("\n  ".join(lines))

    def _try(self, plans: list[Plan], available: int, what: str = "plans") -> None:
        self.planned, self.available = [*self.planned, *plans], self.available + available
        self._on_news(f"trying {len(plans)} of {available} {what}")
        for plan in plans:
            self._submit(str(plan), plan, partial(self._tried, plan))
        self._dispatcher.finish()

    def _submit(self, name: str, plan: Plan, then: Callable[[Json], None], replay: int = 0) -> Job:
        known = {"reference": asdict(self._reference), "deletes": self.rehearsal["deletes"]}
        request = {"plan": plan.as_json(), "patient": replay == REPLAYS, "probing": not replay, **known}
        job = Job(name, request, then, is_replay=replay > 0)
        self._dispatcher.submit(job)
        return job

    def _tried(self, plan: Plan, reply: Json) -> None:
        trial: Json = {"fault": plan.as_json(), "outcome": _outcome(reply)}
        result, violation = reply.get("result"), _violation(reply)
        if trial["outcome"] in ("inconclusive", "error"):
            trial["message"] = "\n".join(result.explanation) if result else reply["ended"]
        if trial["outcome"] == "error":
            trial["evidence"] = (result and result.evidence) or None
        self.trials.append(trial)
        self._deeper += [Plan(*plan, PlannedFault(**each)) for each in reply.get("second_faults", [])]
        if violation and plan[1:]:
            # The first fault alone was harmless, or it would have got no second.
            shorter = Plan(plan[1])
            self._submit(f"{shorter}, for {plan}", shorter, partial(self._shrunk, trial, plan, reply))
        elif violation:
            trial["finding"] = self._record(plan, reply)
        total = len(self.planned) + len(self._controls)
        self._on_news(f"[{len(self.trials)}/{total}] {trial['outcome']}: {plan or 'no fault'}")

    def _shrunk(self, trial: Json, plan: Plan, reply: Json, shorter_reply: Json) -> None:
        if (violation := _violation(shorter_reply)) and damage_of(violation) == damage_of(reply["violation"]):
            plan, reply = Plan(plan[1]), shorter_reply
        trial["finding"] = self._record(plan, reply)

    def _record(self, plan: Plan, reply: Json) -> str:
        cause = cause_of(self.workload, plan, reply["violation"])
        finding = self.findings.setdefault(cause, Finding(cause))
        if not plan or all(each.plan != plan for each in finding.occurrences):
            with_shortcuts = self.rehearsal.get("with_shortcuts", False)
            finding.occurrences.append(Occurrence(plan, reply["violation"], reply["result"], with_shortcuts))
            self._confirm(finding)
        return cause

    def _confirm(self, finding: Finding) -> None:
        first = finding.next_to_replay
        # Each goes to the front.
        self._replay(finding, first, [REPLAYS] if first.is_undecided else range(REPLAYS, 0, -1))
        if first.repeatable:
            # A shortcut's damage can look like that of a real bug.
            for each in finding.occurrences:
                if each.with_shortcuts:
                    self._replay(finding, each, [REPLAYS])
        elif (best := finding.best).confirmed and best.raced and best.plan and not finding.orders_tried:
            finding.orders_tried = True
            for plan in map(best.plan.with_slow, ORDERS):
                self._submit(str(plan), plan, partial(self._ordered, finding, plan))

    def _ordered(self, finding: Finding, plan: Plan, reply: Json) -> None:
        if self._shows(finding, plan, reply):
            self._record(plan, reply)

    def _shows(self, finding: Finding, plan: Plan, reply: Json) -> bool:
        return bool(
            (violation := _violation(reply)) and cause_of(self.workload, plan, violation) == finding.id
        )

    def _replay(self, finding: Finding, occurrence: Occurrence, numbers: Iterable[int]) -> None:
        if not occurrence.replays_begun:
            occurrence.replays_begun = True
            jobs: list[Job] = []
            for number in numbers:
                name = f"replay {number} for {finding.id} of {occurrence.plan}"
                then = partial(self._replayed, finding, occurrence, jobs, number)
                jobs.append(self._submit(name, occurrence.plan, then, number))

    def _replayed(
        self, finding: Finding, occurrence: Occurrence, jobs: list[Job], number: int, reply: Json
    ) -> None:
        same = self._shows(finding, occurrence.plan, reply)
        occurrence.replays[number] = "same" if same else _outcome(reply)
        if not same and number < REPLAYS and not occurrence.is_leak:  # a leak's runs are counted
            # It is a race, whatever they would show. But only the patient one can tell whose it is.
            self._dispatcher.withdraw(jobs[1:] if occurrence.with_shortcuts else jobs)
        self._confirm(finding)
        self._on_news(f"replay of {finding.id}: {'the same' if same else _outcome(reply)}")


def _violation(reply: Json) -> Json | None:
    return reply["violation"] if "violation" in reply and reply["result"].outcome == "wrong" else None


def _outcome(reply: Json) -> str:
    if violation := _violation(reply):
        return str(violation["oracle"])
    outcomes = {"right": "clean", "inapplicable": "inconclusive"}
    return outcomes.get(reply["result"].outcome, "error") if "result" in reply else "error"
