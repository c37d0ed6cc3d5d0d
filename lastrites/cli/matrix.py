"""`lastrites matrix`: the scenarios across versions."""

import argparse
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lastrites import bundle
from lastrites.errors import BadInput
from lastrites.host.files import write_atomically
from lastrites.matrix.catalogue import Listed, collect, subject_names
from lastrites.matrix.cells import Axes, Cell, choices_in
from lastrites.matrix.file import MATRIX_FILE, read_axes
from lastrites.matrix.job import FRESH_HELP, Job
from lastrites.matrix.runner import run_jobs
from lastrites.options import add_options, check_subject_names, pairs, passed_on, settings_of
from lastrites.results.folder import NO_CELLS_FILE, claimed, clear_reports
from lastrites.results.reports import write_reports
from lastrites.results.result import Result, exit_code
from lastrites.results.terminal import overview, say, show
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES, Choice
from lastrites.text import counted
from lastrites.versions import as_kubernetes


def main(args: list[str]) -> int:
    options, rest = _parser().parse_known_args(args)
    settings = settings_of(options, Path())
    with claimed(settings.results):
        return _run(options, settings, passed_on(options, rest, without=["--subject-flags"]))


def _run(options: argparse.Namespace, settings: Settings, rest: list[str]) -> int:
    shard = _shard(options.shard)
    if options.jobs < 1 or (options.jobs > 1 and settings.backend == "existing"):
        raise BadInput("--jobs takes a number above 0, and only 1 on an existing cluster")
    selected = collect(["--all", *rest])
    axes = _axes(options, settings)
    if not axes.slow and not any(arg.startswith(("-m", "--all")) or "::" in arg for arg in rest):
        selected = _without_slow(selected)
    plan = _plan(axes, selected, settings)[shard]
    jobs = [Job(cell, its, ["--all", *rest], settings, fresh=options.fresh) for cell, its in plan]

    clear_reports(settings.results)
    if not jobs:
        write_atomically(settings.results / NO_CELLS_FILE, "The matrix has fewer cells than shards.\n")

    total, kept = sum(len(its) for _, its in plan), len(_rows(jobs))
    say(f"{counted(total, 'verdict')} to reach, in {counted(len(jobs), 'cell')}.")
    if kept:
        say(f"Resuming: {kept} of them are kept from an earlier run. --fresh runs those again.")

    def tell(job: Job, row: Result) -> None:
        say(f"[{len(_rows(jobs))}/{total}] {row.verdict:<11}{row.scenario}, {job.cell}")

    reproduced_fails = "--runxfail" in rest
    try:
        run_jobs(jobs, tell, options.jobs)
    except KeyboardInterrupt:
        say(f"Stopped at {len(_rows(jobs))} of {total}. The same command goes on from there.")
        raise
    finally:
        write_reports(settings.results, _rows(jobs), reproduced_fails=reproduced_fails)
    show(overview(_rows(jobs), settings.results))
    return exit_code(_rows(jobs), reproduced_fails=reproduced_fails)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lastrites matrix",
        description=f"Run the scenarios across versions: those given, or else those in {MATRIX_FILE}. "
        "Other options, such as -k, -m and -n, go to each cell's `lastrites run`.",
        allow_abbrev=False,
    )
    option = parser.add_argument
    option(
        "--subject",
        dest="subjects",
        action="append",
        default=[],
        metavar="NAME=V1,V2",
        help="versions of a subject",
    )
    option(
        "--kubernetes",
        dest="clusters",
        action="append",
        default=[],
        metavar="V1,V2",
        help="versions for the core scenarios; all others run on the newest of them",
    )
    option("--file", type=Path, help=f"a matrix file (default: ./{MATRIX_FILE}, or else the bundled one)")
    option("--shard", default="1/1", metavar="I/N", help="run only the Ith of N shares of the cells")
    option("--jobs", type=int, default=1, metavar="N", help="run N cells at once")
    option("--fresh", action="store_true", help=FRESH_HELP)
    shared = parser.add_argument_group("as for lastrites run")
    add_options(shared.add_argument, without=["--subject", "--kubernetes"])
    return parser


def _shard(text: str) -> slice:
    found = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadInput(f"--shard takes I/N with I from 1 to N, such as 2/4, not {text!r}")
    return slice(int(found[1]) - 1, None, int(found[2]))


def _axes(options: argparse.Namespace, settings: Settings) -> Axes:
    named = list(pairs("--subject", options.subjects))
    check_subject_names(
        replace(settings, choices={name: Choice("release") for name, _ in named}), subject_names()
    )
    if not named and not options.clusters:
        path = options.file or (
            Path(MATRIX_FILE) if Path(MATRIX_FILE).exists() else bundle.ROOT / MATRIX_FILE
        )
        say(f"Versions from {path}.")
        return read_axes(path, subject_names())
    if options.file:
        raise BadInput("give the versions in --file or with --subject and --kubernetes, not both")
    subjects: dict[str, list[Choice]] = defaultdict(list)
    for name, text in named:
        try:
            subjects[name] += choices_in(text, Path.cwd())
        except BadInput as error:
            raise BadInput(f"--subject {name}: {error}") from None
    versions = [each for text in options.clusters for each in text.strip(", ").split(",")]
    return Axes(subjects, [as_kubernetes(each) for each in versions])


def _without_slow(selected: Sequence[Listed]) -> list[Listed]:
    quick = [each for each in selected if not each.scenario.slow]
    if len(quick) < len(selected):
        say("Slow scenarios are left out. --all brings them in.")
    return quick


def _plan(axes: Axes, selected: Sequence[Listed], settings: Settings) -> list[tuple[Cell, list[Listed]]]:
    about: dict[str, list[Listed]] = defaultdict(list)
    for each in selected:
        about[each.scenario.subject.name].append(each)
    cells = [
        replace(cell, flags=(*cell.flags, *settings.flags.get(cell.subject, ())))
        for cell in axes.cells()
        if cell.subject in about
    ]
    unnamed = ", ".join(sorted(about.keys() - {cell.subject for cell in cells}))
    if not about:
        raise BadInput("no scenario is selected: `lastrites list` shows them all")
    if not cells:
        raise BadInput(f"the selected scenarios are about {unnamed}, and no version of that is given")
    if unnamed:
        say(f"No version is given for {unnamed}, so those scenarios are left out.")
    if len(axes.kubernetes) > 1 and KUBERNETES.name not in about:
        say("Only core scenarios run across Kubernetes, and none is selected.")
    return [(cell, about[cell.subject]) for cell in cells]


def _rows(jobs: Sequence[Job]) -> list[Result]:
    return [row for job in jobs for row in job.rows]
