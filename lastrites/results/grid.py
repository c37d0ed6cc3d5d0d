"""The scenario-by-version grid, which the page, the Markdown and the terminal each draw."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from lastrites.results.columns import Column, columns_of
from lastrites.results.known_bug import EVERY_VERSION
from lastrites.results.result import Bug, Result
from lastrites.subject import KUBERNETES

SIGNS = {
    "pass": "✓",
    "fixed": "★",
    "reproduced": "●",
    "regressed": "▼",
    "fail": "✗",
    "error": "!",
    "skipped": "○",
}
MEANINGS = {
    "pass": "the right end state",
    "fixed": "the right end state, on a version that the bug affects by its source",
    "reproduced": "a known bug's own symptom, on a version that it affects",
    "regressed": "a known bug's own symptom, on a version that should not have it",
    "fail": "another wrong end state, or a bug missed where it has been seen",
    "error": "a tool or the set-up broke, so there is no verdict on the subject",
    "skipped": "the scenario does not apply",
}
_HAS_THE_BUG = {"pass": False, "fixed": False, "reproduced": True, "regressed": True}


@dataclass
class Line:
    """One scenario, with a row or None for each column."""

    cells: list[Result | None]

    @property
    def about(self) -> Result:
        """The row that speaks for the scenario."""
        return next(row for row in reversed(self.cells) if row)

    @property
    def edges(self) -> list[str]:
        """Where the bug came or went, from one version that was run to the next."""
        shown: dict[str, set[bool]] = defaultdict(set)
        for row in self.cells:
            if row and row.verdict in _HAS_THE_BUG:
                shown[Column.of(row).title].add(_HAS_THE_BUG[row.verdict])
        versions = [(title, each.pop()) for title, each in shown.items() if len(each) == 1]
        return [
            f"{'broken' if has_it else 'fixed'} after {older}, by {newer}"
            for (older, had_it), (newer, has_it) in pairwise(versions)
            if had_it != has_it
        ]


@dataclass
class Grid:
    subject: str
    columns: list[Column]
    lines: list[Line]

    @property
    def usual_kubernetes(self) -> str:
        return Counter(column.kubernetes for column in reversed(self.columns)).most_common(1)[0][0]

    @property
    def setting(self) -> str:
        backends = " and ".join(sorted({column.backend for column in self.columns}))
        cluster = "" if self.subject == KUBERNETES.name else f"Kubernetes {self.usual_kubernetes}, "
        return f"{cluster}{backends} back end"

    def remarks(self, column: Column) -> list[str]:
        """How a column departs from the grid's setting."""
        usual = self.subject == KUBERNETES.name or column.kubernetes == self.usual_kubernetes
        return ([] if usual else [f"Kubernetes {column.kubernetes}"]) + column.peculiarities(self.columns)

    @property
    def footnotes(self) -> dict[Column, tuple[int, str]]:
        """The remarks, numbered, for where a heading has no room for them."""
        remarked = [column for column in self.columns if self.remarks(column)]
        return {column: (at, ", ".join(self.remarks(column))) for at, column in enumerate(remarked, 1)}

    @property
    def headings(self) -> list[str]:
        notes = self.footnotes
        return [each.title + (f" [{notes[each][0]}]" if each in notes else "") for each in self.columns]


def grids(rows: Sequence[Result]) -> list[Grid]:
    """One for each subject, with the scenarios of an upstream report first."""
    found = []
    for subject in sorted({row.subject.name for row in rows}, key=lambda n: (n == KUBERNETES.name, n)):
        its = [row for row in rows if row.subject.name == subject]
        by_scenario: dict[str, dict[Column, Result]] = defaultdict(dict)
        for row in sorted(its, key=lambda row: not row.report):
            by_scenario[row.scenario][Column.of(row)] = row
        columns = columns_of(its)
        lines = [Line([each.get(column) for column in columns]) for each in by_scenario.values()]
        found.append(Grid(subject, columns, lines))
    return found


def affected_by_source(bug: Bug) -> str:
    return "every version" if tuple(bug.affects) == EVERY_VERSION else " or ".join(bug.affects) or "unknown"


def is_web_address(url: str) -> bool:
    """Whether it is safe to make a link of."""
    return re.fullmatch(r"https?://[\w./:#?&=%+~@-]+", url) is not None
