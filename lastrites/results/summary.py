"""The terminal summary: for each report, what happened, in plain words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lastrites.results.result import Result
from lastrites.results.verdict import VERDICTS
from lastrites.text import counted

_COLOURS = {"pass": "green", "fixed": "green", "reproduced": "yellow", "skipped": "light"}
MODEL_NOTE = "(model) marks results from a model of the controllers, not from upstream's own code."
_WIDEST_FACT = 420
_WIDEST_GIST = 240
_INDENT = " " * 13


def colour(verdict: str) -> str:
    return _COLOURS.get(verdict, "red")


def setting(rows: Sequence[Result]) -> str:
    return "; ".join(dict.fromkeys(f"Kubernetes {row.kubernetes}, {row.backend} back end" for row in rows))


def summary(rows: Sequence[Result], *, in_full: bool) -> Iterator[tuple[str, str | None]]:
    """Lines, each with its style. A failure is always told in full."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.report, row.subject.name)):
        groups[
            f"{row.subject}: {row.report.title} {row.report.url}" if row.report else str(row.subject)
        ].append(row)
    told: set[str] = set()
    for heading, members in groups.items():
        yield heading, "bold"
        # What was left out of an operator's manifests, say, is told once.
        common = [
            each
            for each in members[0].warnings
            if members[2:] and all(each in row.warnings for row in members)
        ]
        yield from ((f"  warning for each: {shortened(each)}", "yellow") for each in common)
        for row in members:
            yield f"  {row.verdict:<11}{row.scenario}{_bug_note(row)}", colour(row.verdict)
            own = (each for each in row.warnings if each not in common)
            yield from ((f"{_INDENT}warning: {shortened(each)}", "yellow") for each in own)
            for line in _details(row, told) if in_full or row.fails() else _gist(row):
                yield _INDENT + line, None
    if any(row.subject.origin == "model" for row in rows):
        yield MODEL_NOTE, None
    brief = not in_full and any(row.verdict == "reproduced" for row in rows)
    yield totals(rows) + (". Add -v for the whole evidence." if brief else ""), "bold"


def totals(rows: Sequence[Result], noun: str = "scenario") -> str:
    counts = Counter(row.verdict for row in rows)
    parts = ", ".join(f"{counts[each]} {each}" for each in VERDICTS if counts[each])
    return counted(len(rows), noun) + (f": {parts}" if parts else "")


def shortened(line: str) -> str:
    """Log lines give their cause at the start and their subject at the end."""
    return line if len(line) <= _WIDEST_FACT else f"{line[:300]} … {line[-100:]}"


def _bug_note(row: Result) -> str:
    if not row.bug or row.verdict not in ("reproduced", "regressed", "fixed"):
        return ""
    url = "" if row.report and row.report.url == row.bug.url else f" {row.bug.url}"
    return (" (disputed)" if row.bug.disputed else "") + url


def _gist(row: Result) -> list[str]:
    """At most one line."""
    said = "; ".join(row.found) or row.message or (f"tested: {row.sample}" if row.sample else "")
    said = " ".join(said.split())
    return [said if len(said) <= _WIDEST_GIST else f"{said[:_WIDEST_GIST]} …"] if said else []


def _details(row: Result, told: set[str]) -> Iterator[str]:
    if row.sample:
        yield shortened(f"tested: {row.sample}")
    if row.bug and row.bug.disputed and _bug_note(row):
        yield f"disputed: {row.bug.disputed}"
    if row.verdict == "error" and row.message in told:
        yield "the same error as above"
        return
    told.add(row.message)
    yield from map(shortened, row.explanation)
