"""Writing to a terminal, and the results of many versions as it shows them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lastrites.results.columns import Column, labels
from lastrites.results.folder import PAGE_FILE
from lastrites.results.grid import Grid, grids
from lastrites.results.result import Result
from lastrites.results.summary import MODEL_NOTE, colour, shortened, totals
from lastrites.results.verdict import FAILING, VERDICTS
from lastrites.text import printable

ERASE_LINE = "\r\x1b[K"
_IN_ASCII = str.maketrans({"…": "...", "→": "->", "├": "|", "└": "`", "│": "|", "─": "-"})
_ESCAPES = {"red": 31, "green": 32, "yellow": 33, "light": 2}
_VERDICT = re.compile(rf"(?:^|(?<=  )|(?<=\d ))(?:{'|'.join(VERDICTS)})\b")


def legible(text: str) -> str:
    """Printable, and in characters that the locale has."""
    text, encoding = printable(text), getattr(sys.__stdout__, "encoding", "utf-8")
    if not encoding.lower().startswith("utf"):
        text = text.translate(_IN_ASCII)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    print(legible(text), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    """On a terminal, each verdict that stands as a word of its own gets its colour."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in map(legible, lines):
        print((_VERDICT.sub(_coloured, line) if coloured else line).rstrip(), flush=True)


def _coloured(found: re.Match[str]) -> str:
    return f"\x1b[{_ESCAPES[colour(found[0])]}m{found[0]}\x1b[0m"


def overview(rows: Sequence[Result], folder: Path) -> Iterator[str]:
    for grid in grids(rows):
        yield from ("", *_table(grid))
    label, told = labels(rows), set()
    for row in rows:
        story = (label[Column.of(row)], *row.explanation)
        # When a cell cannot start, all its scenarios have the same thing to say.
        if row.verdict in FAILING and (row.verdict != "error" or story not in told):
            told.add(story)
            yield from ("", f"{row.verdict}: {row.scenario}, {story[0]}")
            yield from (f"  {shortened(line)}" for line in story[1:])
    if warned := dict.fromkeys((row.scenario, each) for row in rows for each in row.warnings):
        yield from ("", *(f"warning: {scenario}: {warning}" for scenario, warning in warned))
    yield ""
    if any(row.subject.origin == "model" for row in rows):
        yield MODEL_NOTE
    yield totals(rows, "verdict")
    yield f"Report: {folder / PAGE_FILE}"


def _cell(row: Result) -> str:
    return row.standing + (" (warning)" if row.warnings else "")


def _table(grid: Grid) -> Iterator[str]:
    table = [[f"{grid.subject} ({grid.setting})", *grid.headings, ""]]
    for line in grid.lines:
        verdicts = [_cell(row) if row else "-" for row in line.cells]
        table.append([f"  {line.about.scenario}", *verdicts, "; ".join(line.edges)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
    for number, remark in grid.footnotes.values():
        yield f"  [{number}] {remark}"
