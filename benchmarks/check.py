"""The whole deletion contract with no option, warm: on a small operator, and on two real ones."""

import contextlib
import shlex
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import kubebuilder
from benchmarks.commands import Row, measure
from lastrites import Choice, bundle
from lastrites.host import go
from subjects.kueue import MODULE

_EXAMPLE = bundle.ROOT / "examples" / "queue-operator"


def check_small(floor: float) -> Iterator[Row]:
    own = bundle.ROOT / "tests" / "own"
    args = [f"--manifests={own / 'install.yaml'}", f"--manifests={own / 'crd.yaml'}"]
    args += [f"--sample={_EXAMPLE / 'sample.yaml'}", "--env=KUBECONFIG={kubeconfig}"]
    command = shlex.join([sys.executable, str(own / "specimens.py"), "Correct"])
    yield from _rows("a small operator", [*args, f"--run={command}"], floor, 15)


def check(floor: float) -> Iterator[Row]:
    manager = MODULE.program("kueue", Choice("release"))
    kueue = [f"--manifests={go.download(MODULE.path, MODULE.release)}/config/default", f"--run={manager}"]
    kueue += [f"--sample={bundle.ROOT / 'subjects' / 'kueue' / 'job.yaml'}"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(kubebuilder.generate(Path(scratch, "memcached"))),
    ):
        yield from _rows("the kubebuilder project", [], floor, 20)
        yield from _rows("Kueue", kueue, floor, 45)


def _rows(name: str, args: list[str], floor: float, target: float) -> Iterator[Row]:
    # The real ones have a bug each. The median leaves out a first run that had to build.
    three = [measure("check", *args, succeeds=False) for _ in range(3)]
    assert not any("error" in each.verdicts.values() for each in three)
    seconds, peak = statistics.median(each.seconds for each in three), three[-1].gibibytes_in_all
    yield f"`check` on {name}, in floors", f"{seconds:.1f} s", seconds / floor, target
    yield f"`check` on {name}, peak GiB in all", f"{peak * 1024:.0f} MiB", peak, 4
