"""`lastrites report`: many results as one, and what has changed since a baseline."""

import argparse
import hashlib
from collections.abc import Sequence
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.explore.merge import read_searches, write_searches
from lastrites.results.changes import compare, headline
from lastrites.results.columns import Column
from lastrites.results.evidence import copy_evidence, file_name
from lastrites.results.folder import NO_CELLS_FILE, RESULTS_FILE, claimed, read_results
from lastrites.results.reports import write_reports
from lastrites.results.result import NOTHING_TESTED, UNKNOWN, Result, exit_code
from lastrites.results.terminal import overview, say, show


def main(args: list[str]) -> int:
    options = _parser().parse_intermixed_args(args)
    files = [file for each in options.sources for file in _files_in(each, options.results)]
    baseline_files = [file for each in options.baseline for file in _files_in(each, options.results)]
    in_place = len(files) == 1 and files[0].name == RESULTS_FILE
    folder = options.results or (files[0].parent if in_place else Path("results"))
    # Everything is read before anything is written.
    found = _merged(files)
    baseline = [row for _, row in _merged(baseline_files) if row.subject.name != UNKNOWN]
    searches = read_searches(each.parent for each in files)
    written = (folder / RESULTS_FILE).resolve()
    if written in {each.resolve() for each in baseline_files} and [written] != [f.resolve() for f in files]:
        raise BadInput(f"writing to {folder} would replace the baseline: give another folder with --results")

    with claimed(folder):
        rows = [_brought(row, source, folder) for source, row in found]
        changes = compare(baseline, rows) if options.baseline else None
        write_reports(folder, rows, changes=changes)
        show(list(write_searches(searches, folder)))
    show(overview(rows, folder))
    if changes is None:
        return exit_code(rows)
    show(["", headline(changes), *(f"  {change.direction:<9}{change.text}" for change in changes)])
    worse = any(change.direction == "worse" for change in changes)
    return 1 if worse else NOTHING_TESTED if exit_code(rows) == NOTHING_TESTED else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lastrites report", description="Merge results into one report.", allow_abbrev=False
    )
    option = parser.add_argument
    option(
        "sources",
        nargs="+",
        type=Path,
        metavar="DIR",
        help=f"a results folder, a folder of them, or a {RESULTS_FILE}",
    )
    option(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="earlier results: list what has changed, and fail only on a change for the worse",
    )
    option(
        "--results",
        type=Path,
        metavar="DIR",
        help="where the report goes (default: the folder that was read if there is one, else results)",
    )
    return parser


def _files_in(path: Path, destination: Path | None) -> list[Path]:
    """In a folder of shards, each shard's file is named, whether it is there or not."""
    if not path.exists():
        raise BadInput(f"cannot read {path}: there is no such file or folder")
    if not path.is_dir():
        return [path]
    if (path / RESULTS_FILE).exists():
        return [path / RESULTS_FILE]
    if not any(path.glob(f"*/{RESULTS_FILE}")):
        raise BadInput(f"there is no {RESULTS_FILE} in {path}, or in any folder directly inside it")
    shards = [each for each in sorted(path.iterdir()) if each.is_dir() and not each.name.startswith(".")]
    return [
        each / RESULTS_FILE
        for each in shards
        if (each / RESULTS_FILE).exists() or not (destination and each.resolve() == destination.resolve())
    ]


def _results_of(file: Path) -> list[Result]:
    rows = read_results(file) if file.exists() else []
    if rows or (file.parent / NO_CELLS_FILE).exists():
        return rows
    return [
        Result.missing(f"results of {file.parent}", f"{file.parent} has no results: did its run end early?")
    ]


def _merged(files: Sequence[Path]) -> list[tuple[Path, Result]]:
    """Rows, each with its folder. Of two for the same scenario and cell, the later counts."""
    merged: dict[tuple[str, Column], tuple[Path, Result]] = {}
    for file in files:
        for row in _results_of(file):
            key = row.scenario, Column.of(row)
            if key in merged and (earlier := merged[key][1].verdict) != row.verdict:
                say(
                    f"{row.scenario}, {row.subject}: {row.verdict} in {file.parent} "
                    f"replaces {earlier} in {merged[key][0]}"
                )
            merged[key] = file.parent, row
    return list(merged.values())


def _brought(row: Result, source: Path, folder: Path) -> Result:
    if source.resolve() == folder.resolve():
        return row
    column = Column.of(row)
    digest = hashlib.sha256(repr((column, row.scenario)).encode()).hexdigest()[:8]
    cell, scenario = file_name(f"{column.subject}-{column.version}"), file_name(row.scenario)
    return copy_evidence(row, source, folder, f"evidence/{cell}/{scenario}-{digest}")
