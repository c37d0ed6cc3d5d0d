"""Hands jobs to the workers as they come free, and passes each answer to whoever asked."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from lastrites.explore.journal import Journal
from lastrites.explore.workers import Pool, WorkerProcess
from lastrites.kube.kinds import Json
from lastrites.results.evidence import copy_evidence, distinct_name


@dataclass(eq=False)
class Job:
    name: str  # the same when the search resumes
    request: Json
    then: Callable[[Json], None]
    is_replay: bool = False
    second_chance: bool = True  # if a race keeps its fault from firing, which says nothing either way


class Dispatcher:
    def __init__(self, pool: Pool, journal: Journal, results: Path) -> None:
        self._pool, self._journal, self._results = pool, journal, results
        self._waiting: deque[Job] = deque()
        self._answered: deque[Job] = deque()
        self._running: dict[WorkerProcess, Job] = {}
        self._free: list[WorkerProcess] = []

    def submit(self, job: Job) -> None:
        """Replays go first, so that an interrupted search has confirmed what it could."""
        if job.name in self._journal.replies:
            self._answered.append(job)
        elif job.is_replay:
            self._waiting.appendleft(job)
        else:
            self._waiting.append(job)

    def withdraw(self, jobs: Collection[Job]) -> None:
        """Those that have begun still get their answer."""
        self._waiting = deque(each for each in self._waiting if each not in jobs)

    def finish(self) -> None:
        """Return when every job has its answer, those that are submitted meanwhile too."""
        while self._answered or self._waiting or self._running:
            if self._answered:
                job = self._answered.popleft()
                job.then(self._journal.replies[job.name])
            elif self._waiting and self._free:
                job, worker = self._next_job(), self._free.pop()  # the one that worked last
                self._running[worker] = job
                worker.send(job.request)
            else:
                self._receive(*self._pool.next_reply())

    def _next_job(self) -> Job:
        """Replays mostly wait, so a third of the workers stay on new plans and keep the cores busy."""
        running = self._running.values()
        short = sum(not each.is_replay for each in running) < (len(running) + len(self._free)) // 3
        job = next((each for each in self._waiting if not (short and each.is_replay)), self._waiting[0])
        self._waiting.remove(job)
        return job

    def _receive(self, worker: WorkerProcess, reply: Json) -> None:
        self._free = [each for each in self._free if each is not worker]
        self._free += [] if "ended" in reply else [worker]
        if not (job := self._running.pop(worker, None)):
            return
        result = reply.get("result")
        if result and result.outcome == "inapplicable" and job.second_chance:
            job.second_chance = False
            self._waiting.appendleft(job)
            return
        if result and result.outcome in ("wrong", "broken") and not job.is_replay:
            path = f"evidence/explore/{distinct_name(job.name)}"
            reply["result"] = copy_evidence(result, worker.results, self._results, path)
        if result and result.outcome != "broken" and (result.outcome == "right" or "plan" in job.request):
            self._journal.add(job.name, reply)
        job.then(reply)
