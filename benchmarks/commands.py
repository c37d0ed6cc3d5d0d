"""Times a command, and weighs every process that it starts."""

import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from lastrites.kube.kinds import Json

# What was measured, its raw figure, its ratio and the target for that, unless it is only for comparison.
Row = tuple[str, str, float, float | None]

THREE_REPORTS = ("-m", "report and not slow")
_LOOKS_BETWEEN_TOTALS = 20  # the kernel walks every page for one, which would slow what is timed


@dataclass(frozen=True)
class Measured:
    seconds: float
    gibibytes: float  # the peak resident memory of its heaviest worker, with all that this has started
    gibibytes_in_all: float  # of every process, with each shared page counted once
    output: Json

    @property
    def verdicts(self) -> dict[str, str]:
        return {row["scenario"]: row["verdict"] for row in self.output["results"]}


def measure(*args: str, reads: str = "results.json", succeeds: bool = True) -> Measured:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        began, peak, in_all = time.monotonic(), 0, 0
        command = [sys.executable, "-m", "lastrites", *args, f"--results={folder}"]
        run = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        for look in itertools.count(1):
            with contextlib.suppress(psutil.TimeoutExpired):
                code = run.wait(0.25)
                break
            with contextlib.suppress(psutil.Error):
                peak = max([peak, *map(_weight, workers(run) or [run])])
                if look % _LOOKS_BETWEEN_TOTALS == 0:
                    everyone = [run, *run.children(recursive=True)]
                    in_all = max(in_all, sum(map(_share, everyone)))
        seconds = time.monotonic() - began
        if (succeeds and code) or not (Path(folder) / reads).exists():
            log.seek(0)
            sys.exit(f"lastrites {' '.join(args)} failed, so it cannot be measured:\n{log.read()}")
        output = json.loads((Path(folder) / reads).read_text())
        return Measured(seconds, peak / 2**30, in_all / 2**30, output)


def workers(run: psutil.Process) -> list[psutil.Process]:
    """xdist starts each with `python -c`. The reaper is a script, and other children start under `sh -c`."""
    commands = {each: each.cmdline() for each in run.children()}
    return [each for each, words in commands.items() if "-c" in words and words[0] == sys.executable]


def _share(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return int(process.memory_full_info().pss)
    return 0


def _weight(process: psutil.Process) -> int:
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
