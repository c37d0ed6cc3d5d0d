"""The search's pool of pytest processes, each with a control plane of its own."""

import json
import os
import queue
import threading
from collections.abc import Sequence
from pathlib import Path

from lastrites import timeouts
from lastrites.errors import BadInput, LastritesError
from lastrites.host.workspace import Workspace
from lastrites.kube.kinds import Json
from lastrites.pytest_process import PytestProcess
from lastrites.results.result import Result

REPLY_PREFIX = "lastrites-reply: "


class NoSuchWorkload(BadInput):
    def __init__(self, others: list[str]) -> None:
        super().__init__("there is no such workload")
        self.others = others


class WorkerProcess:
    def __init__(self, args: Sequence[str], workload: str, folder: Path, replies: "Replies") -> None:
        self.results = folder / "results"
        self._replies = replies
        os.mkfifo(folder / "jobs")
        self._jobs = os.fdopen(os.open(folder / "jobs", os.O_RDWR), "w")
        as_worker = [
            "-plastrites.plugin.explorer_worker",
            f"--explorer-jobs={folder / 'jobs'}",
            f"--explorer-workload={workload}",
        ]
        quietly = ["--capture=no", "-qq", "--no-summary", "--tb=native", "-pno:cacheprovider"]
        self._process = PytestProcess([*args, *as_worker, *quietly], self.results, self._hear)
        self._watcher = threading.Thread(target=self._await_end, daemon=True)
        self._watcher.start()

    def send(self, job: Json) -> None:
        self._jobs.write(json.dumps(job) + "\n")
        self._jobs.flush()

    def interrupt(self) -> None:
        self._process.interrupt()

    def dismiss(self) -> None:
        self._jobs.close()

    def reap(self) -> None:
        try:
            self._watcher.join(timeouts.scaled(4 * timeouts.CLEAN_UP))
        finally:
            self._process.kill()

    def _hear(self, line: str) -> None:
        if line.startswith(REPLY_PREFIX):
            reply = json.loads(line.removeprefix(REPLY_PREFIX))
            if "result" in reply:
                reply["result"] = Result.from_json(reply["result"])
            self._replies.put((self, reply))

    def _await_end(self) -> None:
        self._replies.put((self, {"ended": self._process.ending()}))


Replies = queue.Queue[tuple[WorkerProcess, Json]]


class Pool:
    def __init__(self, args: Sequence[str], workload: str, size: int) -> None:
        self._args, self._workload = args, workload
        self._workspace = Workspace()
        self._replies: Replies = queue.Queue()
        self._workers: list[WorkerProcess] = []
        self._ready: set[WorkerProcess] = set()
        for _ in range(size):
            self._hire()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        try:
            for worker in self._workers:
                if kind or worker not in self._ready:
                    worker.interrupt()
                worker.dismiss()
            for worker in self._workers:
                worker.reap()
        finally:
            self._workspace.close()

    def next_reply(self) -> tuple[WorkerProcess, Json]:
        """`ready` or a job's outcome, and the worker is free; or `ended`, and it has been replaced."""
        worker, reply = self._replies.get()
        if "missing" in reply:
            raise NoSuchWorkload(reply["missing"])
        if "obstacle" in reply:
            error = LastritesError(reply["obstacle"])
            error.exit_code = reply["exit_code"]
            raise error
        if "ended" in reply:
            if worker not in self._ready:
                raise BadInput(reply["ended"])
            self._hire()
        self._ready.add(worker)
        return worker, reply

    def _hire(self) -> None:
        folder = self._workspace.folder("worker")
        self._workers.append(WorkerProcess(self._args, self._workload, folder, self._replies))
