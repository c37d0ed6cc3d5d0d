"""Part of `make soak`: how long anything outlives a pytest or a worker that is signalled at random."""

import contextlib
import itertools
import random
import signal
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.commands import THREE_REPORTS, measure, workers

TARGET_SECONDS = 5
# Start-up, the first scenarios and a change of subject all fall within this.
_LATEST_MOMENT = 15


def survival(how: signal.Signals, *, worker: bool, after: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run = psutil.Popen(
            [
                sys.executable,
                "-m",
                "lastrites",
                "run",
                *THREE_REPORTS,
                f"--results={folder}",
                f"-n{2 if worker else 0}",
            ],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(
                signal.SIGINT, signal.SIG_DFL
            ),  # a background job inherits "ignore"
        )
        time.sleep(after)
        while worker and not workers(run):
            time.sleep(0.01)
        victim = workers(run)[0] if worker else run
        family = {victim, *victim.children(recursive=True)}
        victim.send_signal(how)
        began = time.monotonic()
        while (family := _still_alive(family)) and time.monotonic() - began < 10 * TARGET_SECONDS:
            time.sleep(0.02)
        seconds = time.monotonic() - began
        with contextlib.suppress(psutil.NoSuchProcess):
            run.terminate()
        run.wait()
        return seconds


def _still_alive(family: set[psutil.Process]) -> set[psutil.Process]:
    alive = set()
    for each in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            if each.status() != psutil.STATUS_ZOMBIE:
                alive |= {each, *each.children()}
    return alive


def main() -> int:
    moments, longest = random.Random(0), 0.0
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
    for how, worker, early in itertools.product(signals, (False, True), (True, False)):
        after = moments.uniform(0.5, 4) if early else moments.uniform(4, _LATEST_MOMENT)
        seconds = survival(how, worker=worker, after=after)
        longest, whom = max(longest, seconds), "a worker" if worker else "pytest"
        print(f"{how.name} to {whom} after {after:.1f} s: all gone {seconds:.2f} s later")
    measure("run", "-k", "annotating")
    print(
        f"The longest was {longest:.2f} s, against a target of {TARGET_SECONDS} s, and the next run worked."
    )
    return int(longest > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
