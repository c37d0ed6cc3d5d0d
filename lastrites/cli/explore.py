"""`lastrites explore WORKLOAD`: search a life cycle for the step at which it breaks."""

import argparse
import os
import signal
from pathlib import Path

import psutil

from lastrites import bundle
from lastrites.errors import BadInput
from lastrites.explore import output
from lastrites.explore.findings import read_baseline
from lastrites.explore.plan import FAULT_KINDS
from lastrites.explore.search import Scope, Search
from lastrites.explore.workers import NoSuchWorkload, Pool
from lastrites.host import progress
from lastrites.text import printable

_INTERRUPTED = 130


def main(args: list[str]) -> int:
    options, passed_on = _parser().parse_known_args(args)
    kinds = [each.strip() for each in options.faults.split(",")]
    if unknown := set(kinds) - {*FAULT_KINDS, "none"}:
        raise BadInput(f"there is no fault {min(unknown)!r}. The faults are: {', '.join(FAULT_KINDS)}")
    if refused := {"--hold", "--step"} & set(passed_on):
        raise BadInput(f"{min(refused)} needs a terminal of its own: use it on a finding's scenario")
    accepted = read_baseline(options.baseline) if options.baseline else set()
    name, wanted, selection = _locate(
        options.workload, [f"--backend={options.backend}", *options.shared, *passed_on]
    )
    # Workers on one existing cluster would fight over each other's objects.
    size = 1 if options.backend == "existing" else options.n or _usual_workers()
    folder = options.results.absolute()

    def on_news(news: str) -> None:
        progress.say(printable(news))
        if search.rehearsal:  # saved each time, so that a killed search keeps what it found
            output.write_findings(folder, search, output.as_json(search, accepted, complete=False))

    search = Search(
        name,
        Scope(kinds, options.only or [""], options.seed, options.budget, options.controls),
        folder,
        on_news,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    complete = False
    try:
        with Pool(selection, wanted, size) as pool:
            search.run(pool)
            complete = True
    except NoSuchWorkload as error:
        known = ", ".join([*_bundled_workloads(), *error.others])
        raise BadInput(f"there is no workload {options.workload!r}. The workloads are: {known}") from None
    except KeyboardInterrupt:
        if not search.rehearsal:
            raise
    found = output.as_json(search, accepted, complete=complete)
    output.write_findings(folder, search, found)
    output.write_timeline(folder, search)
    print(*map(printable, output.summary(folder, found)), sep="\n")
    if not complete:
        return _INTERRUPTED
    return int(bool(found["errors"]) or any(not each["accepted"] for each in found["findings"]))


def _bundled_workloads() -> dict[str, Path]:
    return {
        each.stem.removeprefix("workload_"): each for each in sorted(bundle.SUITES.glob("*/workload_*.py"))
    }


def _usual_workers() -> int:
    """More than there are cores, as a worker with a finding mostly waits. Each needs about 1 GiB."""
    room = int(psutil.virtual_memory().available / (1.25 * 2**30))
    return max(1, min(3 * (os.cpu_count() or 1), 6, room))


def _locate(workload: str, args: list[str]) -> tuple[str, str, list[str]]:
    """The workload's name, the name of its mark if it must be looked for, and pytest's arguments."""
    if file := _bundled_workloads().get(workload):
        return (
            workload,
            "",
            bundle.pytest_args([str(file), f"--override-ini=python_functions={workload}", *args]),
        )
    if "::" in workload:
        return workload.rpartition("::")[2].removeprefix("test_"), "", ["-plastrites.plugin", workload, *args]
    return workload, workload, ["-plastrites.plugin", *args]


def _at_least(minimum: int, text: str) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise argparse.ArgumentTypeError(f"takes a whole number from {minimum} up, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lastrites explore",
        description="Run a life cycle again and again, with one fault each time. "
        "--subject, --kubernetes and the other options of `lastrites run` apply too.",
        allow_abbrev=False,
    )
    option = parser.add_argument
    option(
        "workload",
        help=f"{', '.join(_bundled_workloads())}; a subject declared in this folder; or FILE::SCENARIO",
    )
    option("--budget", type=lambda text: _at_least(0, text), metavar="N", help="try at most so many plans")
    option("--seed", type=int, default=0, help="picks the plans' order, and so those within a budget")
    option("--faults", default=",".join(FAULT_KINDS), metavar="KIND,...", help="default: %(default)s")
    option(
        "--controls",
        type=lambda text: _at_least(0, text),
        default=0,
        metavar="N",
        help="also judge so many runs without any fault",
    )
    option(
        "--only",
        action="append",
        metavar="TEXT",
        help="try only plans whose description has this; repeatable",
    )
    option("--baseline", type=Path, metavar="FILE", help="known findings, which do not fail the run")
    option(
        "-n", type=lambda text: 0 if text == "auto" else _at_least(0, text), help="workers (default: up to 6)"
    )
    option("--results", type=Path, default=Path("results"), metavar="DIR")
    option("--backend", default="embedded")
    # Named here only so that their values are not taken for the workload.
    for name in (
        "--subject",
        "--subject-flags",
        "--kubernetes",
        "--timeout-scale",
        "--kubeconfig",
        "--seed-kubeconfig",
    ):
        option(name, dest="shared", action=_PassOn, help=argparse.SUPPRESS)
    parser.set_defaults(shared=[])
    return parser


class _PassOn(argparse.Action):
    def __call__(
        self, parser: object, namespace: argparse.Namespace, value: object, name: str | None = None
    ) -> None:
        namespace.shared = [*namespace.shared, f"{name}={value}"]
