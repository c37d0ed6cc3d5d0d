"""`make bench`: each figure against its target, as a ratio within one run. Name rows to run only those."""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.check import check, check_small
from benchmarks.commands import THREE_REPORTS, Row, measure
from benchmarks.floor import start_floor
from lastrites.kube.kinds import Json

REPORTS = (
    "machine_goes_after_its_machineset_is_gone",
    "node_update_during_deletion_does_not_revive_the_service",
    "recreated_preset_is_not_reported_deleted and shared",
)


def reports(floor: float) -> Iterator[Row]:
    for scenario in REPORTS:
        # The median also leaves out a first run that had to build.
        runs = [measure("run", "-k", scenario) for _ in range(3)]
        assert all(list(each.verdicts.values()) == ["reproduced"] for each in runs)
        seconds = statistics.median(each.seconds for each in runs)
        yield f"`{next(iter(runs[0].verdicts))}`, in floors", f"{seconds:.1f} s", seconds / floor, 3


def runs(floor: float) -> Iterator[Row]:
    for name, args, target in (
        ("the three reports", THREE_REPORTS, 25),
        ("the default run on two workers, as `make conformance` runs it", ("-n2",), 25),
        ("the default run on one worker", (), None),
    ):
        three = [measure("run", *args) for _ in range(3)]
        seconds = statistics.median(each.seconds for each in three)
        peak, scenarios = max(each.gibibytes for each in three), len(three[0].verdicts)
        yield f"{name} ({scenarios} scenarios), in floors", f"{seconds:.1f} s", seconds / floor, target
        yield f"{name}, peak GiB a worker", f"{peak * 1024:.0f} MiB", peak, 1.5


def small(floor: float) -> Iterator[Row]:
    tests = "test_warm_up or test_begin or test_scenarios or test_end"
    seconds = statistics.median(_inside(tests)["wall"] for _ in range(3))
    yield "50 small scenarios on a running cluster, in floors", f"{seconds:.1f} s", seconds / floor, 1.9


def latency(floor: float) -> Iterator[Row]:
    found = _inside("test_latency")
    ours, bare = found["assertion"], found["bare watch"]
    yield "a change to an assertion's return, in bare watches", f"{ours * 1e3:.2f} ms", ours / bare, 2


def growth(floor: float) -> Iterator[Row]:
    for what, tests in (
        ("Nodes (1,380)", "test_nodes"),
        ("Machines (200)", "test_machines"),
        ("scenarios (500)", "test_warm_up or test_begin or test_scenarios"),
    ):
        # Tracing memory slows everything, so time is taken in runs of its own.
        for cost, figure, unit, scale in (("CPU time", "cpu", "s", 1), ("memory", "bytes", "MiB", 2**20)):
            memory = "1" if figure == "bytes" else ""
            one, ten = (_inside(f"{tests} or test_end", size, memory)[figure] / scale for size in (1, 10))
            yield f"10 times the {what}, growth in {cost}", f"{one:.1f} to {ten:.1f} {unit}", ten / one, 12


def explorer(floor: float) -> Iterator[Row]:
    run = measure("explore", "machineset", reads="findings.json", succeeds=False)
    assert run.output["complete"]
    assert not run.output["errors"]
    each = run.seconds / run.output["plans"]
    yield (
        f"`explore machineset` ({run.output['plans']} plans), floors a plan",
        f"{each:.2f} s",
        each / floor,
        0.6,
    )
    yield "the same, peak GiB in all", f"{run.gibibytes_in_all * 1024:.0f} MiB", run.gibibytes_in_all, 4


def _inside(tests: str, size: int = 1, memory: str = "") -> Json:
    with tempfile.NamedTemporaryFile("r") as figures:
        os.environ.update(
            LASTRITES_BENCH_SIZE=str(size),
            LASTRITES_BENCH_FIGURES=figures.name,
            LASTRITES_BENCH_MEMORY=memory,
        )
        measure("run", str(Path(__file__).with_name("harness.py")), "-k", tests)
        found: Json = json.load(figures)
        return found


BENCHMARKS: dict[str, Callable[[float], Iterator[Row]]] = {
    each.__name__: each for each in (reports, runs, small, latency, growth, check_small, check, explorer)
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"there is no benchmark {min(unknown)}. There are: {', '.join(BENCHMARKS)}")
    print(f"On {os.cpu_count()} cores.\n")
    print("| figure | measured | floor | ratio | target | |\n|---|---|---|---|---|---|")
    missed = 0
    for name in names or BENCHMARKS:
        # A shared machine's speed drifts, so each group of figures gets a fresh floor.
        floor = statistics.median(start_floor() for _ in range(3))
        for what, raw, ratio, target in BENCHMARKS[name](floor):
            said = "" if target is None else "missed" if ratio > target else "met"
            missed += said == "missed"
            print(f"| {what} | {raw} | {floor:.2f} s | {ratio:.2f} | {target or ''} | {said} |", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
