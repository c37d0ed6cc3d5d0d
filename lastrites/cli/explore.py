"""`lastrites explore WORKLOAD`: search a life cycle for the step at which it breaks."""

import argparse
import os
import re
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from lastrites import bundle
from lastrites.cli import INTERRUPTED, operator
from lastrites.errors import BadInput
from lastrites.explore import output
from lastrites.explore.dispatch import Dispatcher
from lastrites.explore.findings import FINDINGS_FILE, FINDINGS_MARK, read_baseline
from lastrites.explore.journal import JOURNAL_FILE, JOURNAL_MARK, Journal, search_of_a_stored_project
from lastrites.explore.plan import CHOICES
from lastrites.explore.search import Scope, Search
from lastrites.explore.workers import NoSuchWorkload, Pool
from lastrites.host import progress
from lastrites.host.capacity import workers_that_fit
from lastrites.kube.manifests import read_manifests
from lastrites.options import add_options, passed_on, settings_of
from lastrites.results.folder import MARKS, claimed
from lastrites.text import printable


def main(args: list[str]) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(args)
    if not options.workload:
        options, rest = parser.parse_known_args(operator.with_file_options(parser, args))
    folder = settings_of(options, Path.cwd()).results
    marks = MARKS | {FINDINGS_FILE: FINDINGS_MARK, JOURNAL_FILE: JOURNAL_MARK}
    with claimed(folder, marks), ExitStack() as handed:
        try:
            return _explore(options, passed_on(options, rest), folder, handed)
        except BrokenPipeError:  # Ctrl-C ends a reader such as `tee` too, and that is no success
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            return INTERRUPTED


def _explore(options: argparse.Namespace, run_args: list[str], folder: Path, handed: ExitStack) -> int:
    kinds = [each.strip() for each in options.faults.split(",")]
    if unknown := set(kinds) - {*CHOICES, "none"}:
        raise BadInput(f"there is no fault {min(unknown)!r}. The faults are: {', '.join(CHOICES)}")
    accepted = read_baseline(options.baseline) if options.baseline else set()
    if options.workload and operator.names_an_operator(options):
        raise BadInput(f"give either the workload {options.workload} or an operator's manifests, not both")
    if options.workload:
        run_args = [*run_args, *_changed(Path.cwd(), options.changed_sample)]
        name, wanted, selection = _locate(options.workload, run_args)
        journal = Journal(folder, (name, selection), resume=options.resume)
    elif options.resume and (
        stored := search_of_a_stored_project(
            folder, [*run_args, *_changed(Path.cwd(), options.changed_sample)]
        )
    ):
        (name, selection), wanted, journal = stored, stored[0], Journal(folder, stored, resume=True)
        progress.say(printable(f"going on with {name} as the project in {folder} declares it"))
    else:
        given = _operator(options)
        said = given.declaration.description
        name = wanted = said.name
        project = folder / f"operator-{given.fingerprint}"
        given.project.write_among_results(project)
        run_args = [*run_args, *_changed(said.folder, said.changed_sample), f"--explorer-project={project}"]
        selection = [*handed.enter_context(given.handed_to_pytest()), *run_args]
        journal = Journal(folder, (said, given.project.piped, run_args), resume=options.resume)
    # Workers on one existing cluster would fight over each other's objects.
    size = 1 if options.backend == "existing" else options.n or workers_that_fit(per_core=3, most=6)

    def on_news(news: str) -> None:
        progress.say(printable(news))
        if search.rehearsal:  # saved each time, so that a killed search keeps what it found
            output.write_findings(folder, search, output.as_json(search, accepted, complete=False))

    words = options.only or [""]
    scope = Scope(kinds, words, options.seed, options.budget, options.controls, options.depth, options.shard)
    search = Search(name, scope, folder, on_news)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    complete = False
    try:
        with Pool(selection, wanted, size) as pool:
            search.run(Dispatcher(pool, journal, folder))
            complete = True
    except NoSuchWorkload as error:
        known = ", ".join([*_bundled_workloads(), *error.others])
        raise BadInput(f"there is no workload {name!r}. The workloads are: {known}") from None
    except KeyboardInterrupt:
        if not search.rehearsal:
            raise
    found = output.as_json(search, accepted, complete=complete)
    output.write_findings(folder, search, found)
    output.write_timeline(folder, search)
    print(*map(printable, output.summary(folder, found)), sep="\n", flush=True)
    if not complete:
        print("To go on, give the same command with --resume.")
        return INTERRUPTED
    journal.discard()
    return int(bool(found["errors"]) or any(not each["accepted"] for each in found["findings"]))


def _bundled_workloads() -> dict[str, Path]:
    return {
        each.stem.removeprefix("workload_"): each for each in sorted(bundle.SUITES.glob("*/workload_*.py"))
    }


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


def _changed(folder: Path, name: str | None) -> list[str]:
    if not name:
        return []
    # So that a bad file is named before any cluster starts.
    read_manifests(Path(os.path.relpath(folder / name)))
    return [f"--explorer-changed-sample={folder / name}"]


def _operator(options: argparse.Namespace) -> operator.GivenOperator:
    try:
        given = operator.given_by(options)
    except BadInput as error:
        workloads = f"\nOr name a workload: {', '.join(_bundled_workloads())}"
        raise BadInput(f"{error}{'' if operator.names_an_operator(options) else workloads}") from None
    if len(samples := given.declaration.samples.values()) > 1:
        files = ", ".join(dict.fromkeys(os.path.relpath(each.path) for each in samples))
        raise BadInput(f"a search takes one sample: choose among {files} with --sample or --kind")
    return given


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"takes I/N with I from 1 to N, such as 2/4, not {text!r}")
    return int(found[1]), int(found[2])


def _at_least(minimum: int, text: str) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise argparse.ArgumentTypeError(f"takes a whole number from {minimum} up, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lastrites explore",
        description="Run a life cycle again and again, with something going wrong each time.",
        allow_abbrev=False,
    )
    option = parser.add_argument
    option(
        "workload",
        nargs="?",
        help=f"{', '.join(_bundled_workloads())}; a subject declared in this folder; or FILE::SCENARIO. "
        "Without one, the operator that `lastrites check` would test",
    )
    option(
        "--depth",
        type=int,
        choices=(1, 2),
        default=1,
        help="2 adds a fault in the recovery from each first one",
    )
    option(
        "--shard",
        type=_shard,
        default=(1, 1),
        metavar="I/N",
        help="try only part I of N; `lastrites report` merges them",
    )
    option("--resume", action="store_true", help="go on with the interrupted search in the results folder")
    option(
        "--budget",
        type=lambda text: _at_least(0, text),
        metavar="N",
        help="try at most so many plans of each depth",
    )
    option("--seed", type=int, default=0, help="picks the plans' order, and so those within a budget")
    option("--faults", default=",".join(CHOICES), metavar="KIND,...", help="default: %(default)s")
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
    operator.add_options(parser)
    add_options(parser.add_argument_group("as for lastrites run").add_argument)
    return parser
