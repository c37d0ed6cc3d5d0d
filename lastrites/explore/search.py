"""The search itself: learn from fault-free runs, try each plan, and replay whatever goes wrong."""

import shutil
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.explore.findings import REPLAYS, Finding, Sighting, cause_of
from lastrites.explore.plan import Plan
from lastrites.explore.planning import choose
from lastrites.explore.state import Reference
from lastrites.explore.workers import Pool, WorkerProcess
from lastrites.kube.kinds import Json
from lastrites.results.rows import explanation

_PLANNING_RUNS = 3


@dataclass(frozen=True)
class Scope:
    kinds: Collection[str]
    words: Collection[str]  # a plan's description must have one of these
    seed: int
    budget: int | None
    controls: int


@dataclass(frozen=True, eq=False)
class _Job:
    plan: Plan | None
    replaying: tuple[Finding, Sighting] | None = None
    patient: bool = False


class Search:
    def __init__(self, workload: str, scope: Scope, results: Path, on_news: Callable[[str], None]) -> None:
        self.workload, self.scope, self._results, self._on_news = workload, scope, results, on_news
        self.available = 0
        self.planned: list[Plan] = []
        self.trials: list[Json] = []
        self.findings: dict[str, Finding] = {}
        self.rehearsal: Json = {}
        self._reference = Reference()
        self._rehearsals: list[Json] = []
        self._rehearsing: set[WorkerProcess] = set()
        self._jobs: deque[_Job] = deque()
        self._free: list[WorkerProcess] = []

    def run(self, pool: Pool) -> None:
        self._learn(pool)
        self._jobs.extend(map(_Job, self.planned))
        # The lingering run can only add masks, so what is clean before it ends is clean. The rest must wait.
        deferred = [_Job(None)] * self.scope.controls
        busy: dict[WorkerProcess, tuple[_Job, Reference]] = {}
        while self._jobs or busy or deferred or self._rehearsing:
            if not self._rehearsing:
                self._jobs.extendleft(deferred)
                deferred.clear()
            while self._jobs and self._free:
                job = self._next_job([each for each, _ in busy.values()])
                worker = self._free.pop()
                busy[worker] = job, self._reference
                known = {"reference": asdict(self._reference), "deletes": self.rehearsal["deletes"]}
                worker.send({"plan": job.plan and job.plan.as_json(), "patient": job.patient, **known})
            worker, reply = self._next_reply(pool)
            if worker in busy:
                job, judged_by = busy.pop(worker)
                if reply.get("violation") and (self._rehearsing or judged_by is not self._reference):
                    deferred.append(job)
                else:
                    self._note(job, reply, worker)

    def _next_job(self, running: list[_Job]) -> _Job:
        """Replays mostly wait, so a third of the workers stay on new plans and keep the cores busy."""
        short = sum(not each.replaying for each in running) < (len(running) + len(self._free)) // 3
        job = next((each for each in self._jobs if not (short and each.replaying)), self._jobs[0])
        self._jobs.remove(job)
        return job

    def _next_reply(self, pool: Pool) -> tuple[WorkerProcess, Json]:
        worker, reply = pool.next_reply()
        self._free = [each for each in self._free if each is not worker] + (
            [] if "ended" in reply else [worker]
        )
        if worker in self._rehearsing:
            self._rehearsing.remove(worker)
            self._study(reply, worker)
        return worker, reply

    def _learn(self, pool: Pool) -> None:
        self._on_news(f"running {self.workload} {1 + _PLANNING_RUNS} times without faults")
        waiting = [{"linger": True}, *[{"linger": False}] * _PLANNING_RUNS]
        while len(runs := [each for each in self._rehearsals if "plans" in each]) < _PLANNING_RUNS:
            while waiting and self._free:
                worker = self._free.pop()
                self._rehearsing.add(worker)
                worker.send(waiting.pop(0))
            self._next_reply(pool)
        suggested = [[Plan.from_json(each) for each in run["plans"]] for run in runs]
        plans = choose(suggested, self.scope.kinds, self.scope.seed)
        plans = [plan for plan in plans if any(each in str(plan) for each in self.scope.words)]
        self.rehearsal, self.available, self.planned = runs[0], len(plans), plans[: self.scope.budget]
        self._on_news(f"trying {len(self.planned)} of {self.available} plans")

    def _study(self, reply: Json, worker: WorkerProcess) -> None:
        if "ended" in reply:
            raise LastritesError(reply["ended"])
        if (row := reply["row"])["outcome"] != "right":
            evidence = self._keep_evidence(worker, row, "without-faults")
            lines = [
                f"{self.workload} must work without faults, and its verdict is {row['verdict']}",
                *explanation(row),
                *([f"evidence: {self._results / evidence}"] if evidence else []),
            ]
            raise LastritesError("\n  ".join(lines))
        self._rehearsals.append(reply)
        lagging = [each for run in self._rehearsals for each in run.get("lagging", [])]
        self._reference = Reference.learn([run["states"] for run in self._rehearsals], lagging)

    def _note(self, job: _Job, reply: Json, worker: WorkerProcess) -> None:
        row, violation = reply.get("row", {"message": reply.get("ended")}), reply.get("violation")
        cause = violation and row["outcome"] == "wrong" and cause_of(self.workload, job.plan, violation)
        if job.replaying:
            finding, sighting = job.replaying
            sighting.replays.append(cause == finding.id)
            self._confirm(finding)
            self._on_news(f"replay of {finding.id}: {'the same' if sighting.replays[-1] else 'not the same'}")
            return
        outcomes = {"right": "clean", "inapplicable": "inconclusive"}
        outcome = violation["oracle"] if violation and cause else outcomes.get(row.get("outcome"), "error")
        trial = {"fault": job.plan.as_json() if job.plan else {"kind": "none"}, "outcome": outcome}
        if outcome in ("inconclusive", "error"):
            trial["message"] = "\n".join(explanation(row))
        self.trials.append(trial | ({"finding": cause} if cause else {}))
        if outcome == "error":
            self.trials[-1]["evidence"] = self._keep_evidence(worker, row, f"error-{len(self.trials)}")
        if violation and cause:
            finding = self.findings.setdefault(cause, Finding(cause))
            row["evidence"] = self._keep_evidence(worker, row, f"{cause}-{len(finding.sightings) + 1}")
            finding.sightings.append(Sighting(job.plan, violation, row))
            self._confirm(finding)
        total = len(self.planned) + self.scope.controls
        self._on_news(f"[{len(self.trials)}/{total}] {outcome}: {job.plan or 'no fault'}")

    def _confirm(self, finding: Finding) -> None:
        """Replays go first, so that an interrupted search has confirmed what it could."""
        best = finding.best
        if not best.replays_begun:
            best.replays_begun = True
            self._jobs.extendleft(
                _Job(best.plan, (finding, best), patient=n == REPLAYS - 1) for n in range(REPLAYS)
            )

    def _keep_evidence(self, worker: WorkerProcess, row: Json, name: str) -> str | None:
        if not row.get("evidence"):
            return None
        kept = f"evidence/explore/{name[-200:]}"
        try:
            shutil.rmtree(self._results / kept, ignore_errors=True)
            shutil.copytree(worker.results / row["evidence"], self._results / kept)
        except OSError as error:
            raise LastritesError(f"cannot write {self._results / kept}: {error}") from error
        return kept
