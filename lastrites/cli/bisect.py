"""`lastrites bisect`: the first release at which a scenario's outcome changes."""

import argparse
import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lastrites.errors import BadInput, LastritesError
from lastrites.matrix.bisection import Bisection
from lastrites.matrix.catalogue import Listed, collect, subject_names
from lastrites.matrix.cells import Cell
from lastrites.matrix.job import FRESH_HELP, Job
from lastrites.matrix.releases import in_cache, releases_between
from lastrites.matrix.runner import run_jobs
from lastrites.options import add_options, check_subject_names, passed_on, settings_of
from lastrites.results.folder import PAGE_FILE, claimed, clear_reports
from lastrites.results.reports import write_reports
from lastrites.results.result import Result
from lastrites.results.terminal import say, show
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES, Choice
from lastrites.text import counted

# Verdicts depend on what we expect of a version, and so could change where the subject does not.
_OUTCOMES: dict[str | None, str] = {
    "right": "the right end state",
    "symptom": "the bug's symptom",
    "wrong": "another wrong state",
}


def main(args: list[str]) -> int:
    options, rest = _parser().parse_known_args(args)
    settings = settings_of(options, Path())
    rest = passed_on(options, rest, without=["--subject-flags", "--kubernetes"])
    with claimed(settings.results):
        return _bisect(options, settings, ["--all", *rest])


def _bisect(options: argparse.Namespace, settings: Settings, rest: list[str]) -> int:
    listed = _find(options.scenario, collect(rest))
    subject = listed.scenario.subject
    check_subject_names(settings, subject_names())
    if subject is KUBERNETES and (options.kubernetes or settings.backend != "embedded"):
        raise BadInput("a core scenario is bisected over Kubernetes: leave out --kubernetes and --backend")
    releases = releases_between(subject, options.old, options.new)
    say(f"{subject.name} has {counted(len(releases), 'release')} from {releases[0]} to {releases[-1]}.")
    rows: dict[str, Result] = {}
    clear_reports(settings.results)

    def outcome_at(release: str) -> str | None:
        cell = Cell(subject.name, None, release)
        if subject is not KUBERNETES:
            flags = settings.flags.get(subject.name, ())
            cell = Cell(subject.name, Choice("release", release), settings.kubernetes, flags)
        job = Job(cell, [listed], rest, settings, fresh=options.fresh)
        kept = "" if job.lacking else " (kept from an earlier run)"
        run_jobs([job], lambda job, row: None)
        rows[release] = job.rows[0]
        write_reports(settings.results, list(rows.values()))
        outcome = _OUTCOMES.get(rows[release].outcome)
        say(f"  {release}: {outcome or 'no outcome'}{kept}")
        return outcome

    def outcome_at_end(release: str) -> str:
        if outcome := outcome_at(release):
            return outcome
        raise LastritesError(
            "\n".join([f"{release} gives no outcome to compare:", *rows[release].explanation])
        )

    old = outcome_at_end(releases[0])
    if outcome_at_end(releases[-1]) == old:
        raise LastritesError(f"{releases[0]} and {releases[-1]} both give {old}, so there is nothing to find")
    search = Bisection(releases, in_cache(subject, releases))
    window = search.run(lambda release: None if (now := outcome_at(release)) is None else now != old)
    show([*_conclusion(window, search.skipped, rows), f"Report: {settings.results / PAGE_FILE}"])
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lastrites bisect",
        description="Find the first release at which a scenario's outcome changes. "
        "Other options, given last, go to each `lastrites run`.",
        allow_abbrev=False,
    )
    parser.add_argument("scenario", metavar="SCENARIO", help="its id, as `lastrites list` shows it")
    parser.add_argument("old", metavar="OLD", help="a release of the scenario's subject")
    parser.add_argument("new", metavar="NEW", help="a release with another outcome")
    parser.add_argument("--fresh", action="store_true", help=FRESH_HELP)
    add_options(parser.add_argument_group("as for lastrites run").add_argument, without=["--subject"])
    return parser


def _find(name: str, scenarios: Sequence[Listed]) -> Listed:
    by_id = {each.scenario.id: each for each in scenarios}
    if found := by_id.get(name.removeprefix("test_")):
        return found
    near = [each for each in by_id if name in each] or difflib.get_close_matches(name, by_id, 3)
    guess = f"Did you mean {' or '.join(near[:5])}?" if near else "`lastrites list` shows them all."
    raise BadInput(f"there is no scenario {name!r}. {guess}")


def _conclusion(window: Sequence[str], skipped: Sequence[str], rows: dict[str, Result]) -> Iterator[str]:
    before, after = (_OUTCOMES[rows[each].outcome] for each in (window[0], window[-1]))
    where = window[1] if len(window) == 2 else f"one of {', '.join(window[1:])}"
    yield f"The outcome changes at {where}: {window[0]} gives {before}, and {window[-1]} gives {after}."
    for release in skipped:
        yield f"Skipped {release}: {next(iter(rows[release].explanation), rows[release].verdict)}"
