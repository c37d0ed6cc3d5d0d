"""Results of many versions, for a terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lastrites.kube.kinds import Json
from lastrites.report import PAGE_FILE
from lastrites.report.grid import Grid, grids
from lastrites.results.columns import Column, labels
from lastrites.results.rows import explanation
from lastrites.results.summary import MODEL_NOTE, shortened, totals
from lastrites.results.verdict import FAILING
from lastrites.text import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line.rstrip()), flush=True)


def overview(rows: Sequence[Json], folder: Path) -> Iterator[str]:
    for grid in grids(rows):
        yield from ("", *_table(grid))
    label, told = labels(rows), set()
    for row in rows:
        story = (label[Column.of(row)], *explanation(row))
        # When a cell cannot start, all its scenarios have the same thing to say.
        if row["verdict"] in FAILING and (row["verdict"] != "error" or story not in told):
            told.add(story)
            yield from ("", f"{row['verdict']}: {row['scenario']}, {story[0]}")
            yield from (f"  {shortened(line)}" for line in story[1:])
    yield ""
    if any(row["subject"]["origin"] == "model" for row in rows):
        yield MODEL_NOTE
    yield totals(rows, "verdict")
    yield f"Report: {folder / PAGE_FILE}"


def _table(grid: Grid) -> Iterator[str]:
    table = [[f"{grid.subject} ({grid.setting})", *grid.headings, ""]]
    for line in grid.lines:
        verdicts = [row["verdict"] if row else "-" for row in line.cells]
        table.append([f"  {line.about['scenario']}", *verdicts, "; ".join(line.edges)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
    for number, remark in grid.footnotes.values():
        yield f"  [{number}] {remark}"
