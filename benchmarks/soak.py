"""`make soak`: scenarios again and again in random order, half of the time on a loaded machine.

Every run must give the same verdicts. This file is also the pytest plugin that does the shuffling.
"""

import argparse
import os
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from benchmarks.commands import THREE_REPORTS, measure
from lastrites.host.process import Process
from lastrites.results.scenarios import scenario_of, setup_of
from lastrites.results.verdict import FAILING


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--shuffle", type=int, metavar="SEED")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    random.Random(config.option.shuffle).shuffle(items)
    # With a new control plane for each scenario, what one leaves behind would never meet the next.
    clusters = list(map(_full_cluster_of, items))
    items.sort(key=lambda item: clusters.index(_full_cluster_of(item)))


def _full_cluster_of(item: pytest.Item) -> object:
    """Equal for scenarios that can share one, and None for all that need only the small cluster."""
    scenario = scenario_of(item)
    assert scenario
    setup = setup_of(item, scenario.subject)
    return (scenario.subject, setup) if setup.full else None


def run(marks: str, seed: int) -> frozenset[tuple[str, str]]:
    ran = measure("run", "-p", "benchmarks.soak", f"--shuffle={seed}", "-m", marks, succeeds=False)
    counts = ", ".join(
        f"{count} {verdict}" for verdict, count in sorted(Counter(ran.verdicts.values()).items())
    )
    print(f"seed {seed}: {counts} in {ran.seconds:.0f} s, load {os.getloadavg()[0]:.1f}", flush=True)
    for row in ran.output["results"]:
        if row["verdict"] in FAILING:
            print(f"  {row}", flush=True)
    return frozenset(ran.verdicts.items())


def main() -> int:
    parser = argparse.ArgumentParser("make soak ARGS=", description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of the first run; each later run's is one more")
    parser.add_argument("--together", type=int, default=3, help="how many loaded runs go at once")
    parser.add_argument("-m", default=THREE_REPORTS[1], help="which scenarios (default: %(default)s)")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    calm, loaded = seeds[: options.runs // 2], seeds[options.runs // 2 :]

    outcomes = [run(options.m, seed) for seed in calm]
    print("now with a busy loop for each core", flush=True)
    with ExitStack() as load, ThreadPoolExecutor(options.together) as pool:
        for _ in range(os.cpu_count() or 1):
            load.callback(Process("load", [sys.executable, "-c", "while True: pass"]).kill)
        outcomes += pool.map(partial(run, options.m), loaded)

    steady = len(set(outcomes)) == 1 and not any(verdict in FAILING for _, verdict in outcomes[0])
    said = "identical verdicts" if steady else "NOT STEADY"
    print(f"{len(outcomes)} runs, {len(loaded)} of them loaded: {said}")
    return int(not steady)


if __name__ == "__main__":
    sys.exit(main())
