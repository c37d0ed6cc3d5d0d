"""report.html: one file, with no script, that loads nothing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from lastrites.kube.kinds import Json
from lastrites.report.changes import Change, headline
from lastrites.report.grid import MEANINGS, SIGNS, affected_by_source, grids, is_web_address
from lastrites.report.picture import Picture
from lastrites.report.record import Record
from lastrites.report.story import Story
from lastrites.results.columns import Column, labels
from lastrites.results.evidence import TIMELINE_FILE, evidence_of, file_name
from lastrites.results.summary import MODEL_NOTE, shortened, totals
from lastrites.text import printable


@dataclass
class Timeline:
    story: Story
    picture: Picture
    files: dict[str, str]  # addresses, by name


def page(folder: Path, rows: Sequence[Json], changes: Sequence[Change] | None) -> str:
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
    anchors = {id(row): f"{file_name(row['scenario'])}.{number}" for number, row in enumerate(rows, 1)}
    text = environment.get_template("page.html.jinja").render(
        rows=rows,
        grids=grids(rows),
        changes=changes,
        changes_headline=headline(changes or []),
        totals=totals(rows, "verdict"),
        model_note=MODEL_NOTE if any(row["subject"]["origin"] == "model" for row in rows) else "",
        signs=SIGNS,
        meanings=MEANINGS,
        label=lambda row: label[Column.of(row)],
        anchor=lambda row: anchors[id(row)],
        timeline_of=lambda row: _timeline(row, folder),
    )
    return text + "\n"


def _plain(value: object) -> object:
    if isinstance(value, float):
        return round(value, 2)
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _timeline(row: Json, folder: Path) -> Timeline | str:
    """Or why there is none. Damaged evidence costs its own picture, and nothing else."""
    evidence = evidence_of(row, folder)
    if not evidence:
        return "Its evidence is not in this folder." if row.get("evidence") else "It left no evidence."
    try:
        story = Story(Record(evidence))
        files = {each.name: quote(os.path.relpath(each, folder.resolve())) for each in evidence.iterdir()}
        return Timeline(story, Picture(story), dict(sorted(files.items())))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return f"{row['evidence']}/{TIMELINE_FILE} is missing or damaged."
