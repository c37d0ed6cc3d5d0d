"""The whole deletion contract on two real operators, warm and on two workers."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import kubebuilder
from benchmarks.commands import Row, measure
from lastrites import Choice, bundle
from lastrites.host import go
from subjects.kueue import MODULE


def check(floor: float) -> Iterator[Row]:
    manager = MODULE.program("kueue", Choice("release"))
    kueue = [f"--manifests={go.download(MODULE.path, MODULE.release)}/config/default", f"--run={manager}"]
    kueue += [f"--sample={bundle.ROOT / 'subjects' / 'kueue' / 'job.yaml'}"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(kubebuilder.generate(Path(scratch, "memcached"))),
    ):
        for name, args, target in (("the kubebuilder project", [], 25), ("Kueue", kueue, 60)):
            # Each has a real bug. The median leaves out a first run that had to build.
            three = [measure("check", "-n2", *args, succeeds=False) for _ in range(3)]
            assert not any("error" in each.verdicts.values() for each in three)
            seconds, peak = statistics.median(each.seconds for each in three), three[-1].gibibytes
            yield f"`check` on {name}, in floors", f"{seconds:.1f} s", seconds / floor, target
            yield f"`check` on {name}, peak GiB a worker", f"{peak * 1024:.0f} MiB", peak, 2
