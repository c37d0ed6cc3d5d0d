"""The terminal summary: for each report, what happened, in plain words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lastrites.kube.kinds import Json
from lastrites.results.rows import explanation, subject_label
from lastrites.results.verdict import VERDICTS
from lastrites.text import counted, printable

_COLOURS = {"pass": "green", "fixed": "green", "reproduced": "yellow", "skipped": "light"}
MODEL_NOTE = "(model) marks results from a model of the controllers, not from upstream's own code."
_WIDEST_FACT = 420


def colour(verdict: str) -> str:
    return _COLOURS.get(verdict, "red")


def summary(rows: Sequence[Json]) -> Iterator[tuple[str, str | None]]:
    """Lines, each with its style."""
    groups: dict[tuple[str, ...], list[Json]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.get("report"), row["subject"]["name"])):
        report = row.get("report") or {"title": f"More about {row['subject']['name']}", "url": ""}
        groups[report["title"], report["url"], subject_label(row), row["kubernetes"], row["backend"]].append(
            row
        )
    told: set[str] = set()
    for (title, url, subject, kubernetes, backend), members in groups.items():
        yield printable(title), "bold"
        if url:
            yield printable(f"  {url}"), None
        yield printable(f"  {subject} on Kubernetes {kubernetes}, {backend} back end"), None
        for row in members:
            yield printable(f"  {row['verdict']:<11}{row['scenario']}"), colour(row["verdict"])
            for line in _details(row, url, told):
                yield printable(f"{'':13}{line}"), None
        yield "", None
    if any(row["subject"]["origin"] == "model" for row in rows):
        yield MODEL_NOTE, None
    yield totals(rows), "bold"


def totals(rows: Sequence[Json], noun: str = "scenario") -> str:
    counts = Counter(row["verdict"] for row in rows)
    parts = ", ".join(f"{counts[each]} {each}" for each in VERDICTS if counts[each])
    return counted(len(rows), noun) + (f": {parts}" if parts else "")


def shortened(line: str) -> str:
    """Log lines give their cause at the start and their subject at the end."""
    return line if len(line) <= _WIDEST_FACT else f"{line[:300]} … {line[-100:]}"


def _details(row: Json, report_url: str, told: set[str]) -> Iterator[str]:
    bug, message = row.get("bug"), row.get("message", "")
    if bug and row["verdict"] in ("reproduced", "regressed", "fixed"):
        if bug["url"] != report_url:
            yield f"bug: {bug['url']}"
        if bug.get("disputed"):
            yield f"disputed: {bug['disputed']}"
    if row["verdict"] == "error" and message in told:
        yield "the same error as above"
        return
    told.add(message)
    yield from map(shortened, explanation(row))
