"""summary.md, for a CI step summary or a comment on an upstream issue.

Text from a cluster goes only into code spans and blocks, where it cannot link, mention or format.
"""

import re
from collections.abc import Iterator, Sequence

from lastrites.results.changes import Change, headline
from lastrites.results.columns import Column, labels
from lastrites.results.grid import SIGNS, Grid, affected_by_source, grids, is_web_address
from lastrites.results.result import Bug, Result
from lastrites.results.summary import MODEL_NOTE, shortened, totals, untested
from lastrites.results.verdict import FAILING
from lastrites.text import printable

_MOST_LINES = 12


def markdown(rows: Sequence[Result], changes: Sequence[Change] | None = None) -> str:
    lines = ["## lastrites", "", f"{totals(rows, 'verdict')}.", ""]
    if any(row.subject.origin == "model" for row in rows):
        lines += [MODEL_NOTE, ""]
    if changes is not None:
        lines += [headline(changes), "", *(f"- **{it.direction}**: {_code(it.text)}" for it in changes), ""]
    for grid in grids(rows):
        lines += table(grid)
    return printable("\n".join([*lines, *_remarks(rows), *_findings(rows), *_untested(rows)]))


def table(grid: Grid) -> Iterator[str]:
    yield from (f"### {_text(grid.subject)}", "", f"{_text(grid.setting)}.", "")
    edges = any(line.edges for line in grid.lines)
    headings = ["Scenario", *map(_text, grid.headings), *(["In these runs"] if edges else [])]
    yield _row([*headings, "Known bug, range from the source"])
    yield "|---" * (len(headings) + 1) + "|"
    for line in grid.lines:
        verdicts = [_verdict(row) if row else "not run" for row in line.cells]
        changed = [_text("; ".join(line.edges))] if edges else []
        scenario = _code(line.about.scenario).replace("|", r"\|")
        yield _row([scenario, *verdicts, *changed, _bug(line.about.bug)])
    yield ""
    for number, remark in grid.footnotes.values():
        yield from (f"\\[{number}\\] {_code(remark)}", "")


def _remarks(rows: Sequence[Result]) -> list[str]:
    """Once for each scenario, however many versions it ran on."""
    samples = {(row.subject.name, row.scenario): f"tested: {row.sample}" for row in rows if row.sample}
    warnings = {(row.scenario, f"warning: {each}"): None for row in rows for each in row.warnings}
    said = [*warnings, *((scenario, text) for (_, scenario), text in samples.items())]
    lines = [f"- {_code(scenario)}: {_code(shortened(remark))}" for scenario, remark in said]
    return ["### Samples and warnings", "", *lines, ""] if lines else []


def _findings(rows: Sequence[Result]) -> Iterator[str]:
    """What was found, once for each scenario and verdict: a comment holds only 65,536 characters."""
    label = labels(rows)
    told = {
        (row.verdict, row.subject.name, row.scenario): row
        for row in sorted(rows, key=lambda row: Column.of(row).order())
        if row.verdict in (*FAILING, "reproduced")
    }
    for row in sorted(told.values(), key=lambda row: row.verdict not in FAILING):
        said = "\n".join([label[Column.of(row)], *map(shortened, row.explanation[:_MOST_LINES])])
        if row.bug and row.bug.disputed:
            said += f"\ndisputed: {row.bug.disputed}"
        fence = _longer_than_any_in(said, 3)
        yield f"<details><summary>{row.verdict}: {_entities(row.scenario)}</summary>"
        yield from ("", f"{fence}text", said, fence, "", "</details>", "")


def _untested(rows: Sequence[Result]) -> list[str]:
    lines = [
        f"- {', '.join(map(_code, its)) or 'by any check'}: {_code(shortened(why))}"
        for why, its in untested(rows).items()
    ]
    return ["### Not tested", "", *lines, ""] if lines else []


def _verdict(row: Result) -> str:
    word = f"**{row.verdict}**" if row.fails() else row.standing
    return f"{SIGNS[row.verdict]} {word}" + (" (warning)" if row.warnings else "")


def _bug(bug: Bug | None) -> str:
    if not bug:
        return ""
    text = _text(affected_by_source(bug))
    text = f"[{text}]({bug.url})" if is_web_address(bug.url) else text
    return text + (", disputed" if bug.disputed else "")


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$!#@]", r"\\\g<0>", _entities(text))


def _entities(text: str) -> str:
    return " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _code(text: str) -> str:
    ticks, room = _longer_than_any_in(text, 1), " " if "`" in text else ""
    return f"{ticks}{room}{' '.join(text.split())}{room}{ticks}"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
