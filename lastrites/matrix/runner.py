"""Runs jobs, a few at a time, and says how far they have got."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from lastrites.host.workspace import Workspace
from lastrites.matrix.job import Job
from lastrites.results.result import Result

_POLL_SECONDS = 0.2


def run_jobs(jobs: Sequence[Job], on_verdict: Callable[[Job, Result], object], at_once: int = 1) -> None:
    waiting, running = [job for job in jobs if job.lacking], list[Job]()
    with ExitStack() as closing:
        # A cancelled CI job keeps its verdicts, as Ctrl-C does.
        closing.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        workspace = Workspace()
        closing.callback(workspace.close)
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    running.append(waiting.pop(0))
                    running[-1].start(workspace.folder("cell"))
                time.sleep(_POLL_SECONDS)
                for job in running:
                    for row in job.poll():
                        on_verdict(job, row)
                running = [job for job in running if job.running]
        finally:
            for job in running:
                job.interrupt()
            for job in running:
                job.close()
