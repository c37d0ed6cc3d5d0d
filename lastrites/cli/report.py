"""`lastrites report`: many results as one, and what has changed since a baseline."""

import argparse
import hashlib
from collections.abc import Sequence
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.report import write_reports
from lastrites.report.changes import compare, headline
from lastrites.report.terminal import overview, say, show
from lastrites.results.columns import Column
from lastrites.results.evidence import copy_evidence, file_name
from lastrites.results.rows import RESULTS_FILE, check_destination, read_rows, subject_label
from lastrites.results.verdict import FAILING


def main(args: list[str]) -> int:
    options = _parser().parse_intermixed_args(args)
    files = [file for each in options.sources for file in _files_in(each)]
    baseline_files = [file for each in options.baseline for file in _files_in(each)]
    in_place = len(files) == 1 and files[0].name == RESULTS_FILE
    folder = options.results or (files[0].parent if in_place else Path("results"))
    # Everything is read before anything is written.
    found, baseline = _merged(files), [row for _, row in _merged(baseline_files)]
    check_destination(folder)
    written = (folder / RESULTS_FILE).resolve()
    if written in {each.resolve() for each in baseline_files} and [written] != [f.resolve() for f in files]:
        raise BadInput(f"writing to {folder} would replace the baseline: give another folder with --results")

    rows = [_brought(row, source, folder) for source, row in found]
    changes = compare(baseline, rows) if options.baseline else None
    write_reports(folder, rows, changes=changes)
    show(overview(rows, folder))
    if changes is None:
        return int(any(row["verdict"] in FAILING for row in rows))
    show(["", headline(changes), *(f"  {change.direction:<9}{change.text}" for change in changes)])
    return int(any(change.direction == "worse" for change in changes))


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


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / RESULTS_FILE).exists():
        return [path / RESULTS_FILE]
    if files := sorted(path.glob(f"*/{RESULTS_FILE}")):
        return files
    raise BadInput(f"there is no {RESULTS_FILE} in {path}, or in any folder directly inside it")


def _merged(files: Sequence[Path]) -> list[tuple[Path, Json]]:
    """Rows, each with its folder. Of two for the same scenario and cell, the later counts."""
    merged: dict[tuple[str, Column], tuple[Path, Json]] = {}
    for file in files:
        for row in read_rows(file.parent, file.name):
            key = row["scenario"], Column.of(row)
            if key in merged and (earlier := merged[key][1]["verdict"]) != row["verdict"]:
                say(
                    f"{row['scenario']}, {subject_label(row)}: {row['verdict']} in {file.parent} "
                    f"replaces {earlier} in {merged[key][0]}"
                )
            merged[key] = file.parent, row
    return list(merged.values())


def _brought(row: Json, source: Path, folder: Path) -> Json:
    if source.resolve() == folder.resolve():
        return row
    column = Column.of(row)
    digest = hashlib.sha256(repr((column, row["scenario"])).encode()).hexdigest()[:8]
    cell, scenario = file_name(f"{column.subject}-{column.version}"), file_name(row["scenario"])
    return copy_evidence(row, source, folder, f"evidence/{cell}/{scenario}-{digest}")
