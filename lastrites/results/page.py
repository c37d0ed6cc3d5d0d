"""report.html: one file, with no script, that loads nothing."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from lastrites.results.changes import Change, headline
from lastrites.results.columns import Column, labels
from lastrites.results.evidence import TIMELINE_FILE, evidence_of, file_name
from lastrites.results.grid import MEANINGS, SIGNS, Line, affected_by_source, grids, is_web_address
from lastrites.results.result import Result
from lastrites.results.summary import MODEL_NOTE, shortened, totals
from lastrites.results.timeline.layout import Layout
from lastrites.results.timeline.record import Record
from lastrites.results.timeline.story import Story
from lastrites.results.verdict import FAILING
from lastrites.text import printable


@dataclass
class Timeline:
    story: Story
    layout: Layout
    files: dict[str, str]  # addresses, by name


def page(folder: Path, rows: Sequence[Result], changes: Sequence[Change] | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_plain,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shortened=shortened, affected_by_source=affected_by_source)
    environment.tests.update(web_address=is_web_address)
    label = labels(rows)
    anchors = {id(row): f"{file_name(row.scenario)}.{number}" for number, row in enumerate(rows, 1)}
    changed = {id(change.after) for change in changes or []}

    def is_notable(line: Line) -> bool:
        """Without a baseline, the changes are those from one version to the next."""
        rows = filter(None, line.cells)
        return any(row.fails() or id(row) in changed for row in rows) or (
            changes is None and bool(line.edges)
        )

    text = environment.get_template("page.html.jinja").render(
        rows=rows,
        grids=grids(rows),
        failures=_failures(rows),
        notable=lambda lines: list(filter(is_notable, lines)),
        changed=lambda row: id(row) in changed,
        changes=changes,
        changes_headline=headline(changes or []),
        totals=totals(rows, "verdict"),
        model_note=MODEL_NOTE if any(row.subject.origin == "model" for row in rows) else "",
        signs=SIGNS,
        meanings=MEANINGS,
        label=lambda row: label[Column.of(row)],
        anchor=lambda row: anchors[id(row)],
        timeline_of=lambda row: _timeline(row, folder),
    )
    return text + "\n"


def _failures(rows: Sequence[Result]) -> list[list[Result]]:
    """Grouped by scenario and verdict, as a broken scenario fails on every version."""
    groups: dict[tuple[int, str, str], list[Result]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: Column.of(row).order()):
        if row.fails():
            groups[FAILING.index(row.verdict), row.subject.name, row.scenario].append(row)
    return [groups[key] for key in sorted(groups)]


def _plain(value: object) -> object:
    if isinstance(value, float):
        return round(value, 2)
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _timeline(row: Result, folder: Path) -> Timeline | str:
    """Or why there is none. Damaged evidence costs its own timeline, and nothing else."""
    evidence = evidence_of(row, folder)
    if not evidence:
        return "Its evidence is not in this folder." if row.evidence else "It left no evidence."
    try:
        story = Story(Record(evidence))
        files = {each.name: quote(os.path.relpath(each, folder.resolve())) for each in evidence.iterdir()}
        return Timeline(story, Layout(story), dict(sorted(files.items())))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return f"{row.evidence}/{TIMELINE_FILE} is missing or damaged."
