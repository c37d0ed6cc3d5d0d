"""What changed since a baseline, and whether for the worse."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from lastrites.results.columns import Column, labels
from lastrites.results.result import Result

DIRECTIONS = ("worse", "better", "changed", "new", "gone")


def _series(version: str) -> tuple[str, ...]:
    return tuple(version.split(".")[:2])


# Ever looser ways to be the same cell, so that a new patch release or build still meets its predecessor.
_LIKENESSES: tuple[Callable[[Column], Hashable], ...] = (
    lambda it: it,
    lambda it: (it.version, _series(it.kubernetes), it.flags),
    lambda it: (_series(it.version), _series(it.kubernetes), it.flags),
    lambda it: (it.version, it.flags),
    lambda it: it.version,
    lambda it: None,
)


@dataclass(frozen=True)
class Change:
    direction: str
    text: str
    after: Result | None


def compare(baseline: Sequence[Result], rows: Sequence[Result]) -> list[Change]:
    label = labels([*baseline, *rows])
    changes = []
    for before, after in _pairs(baseline, rows):
        if before and after and before.standing == after.standing:
            continue
        present = [each for each in (before, after) if each]
        where = " → ".join(dict.fromkeys(label[Column.of(each)] for each in present))
        verdicts = " → ".join(each.standing if each else "not run" for each in (before, after))
        text = f"{present[0].scenario}: {verdicts} ({where})"
        changes.append(Change(_direction(before, after), text, after))
    return sorted(changes, key=lambda change: (DIRECTIONS.index(change.direction), change.text))


def headline(changes: Sequence[Change]) -> str:
    counts = Counter(change.direction for change in changes)
    said = ", ".join(f"{counts[each]} {each}" for each in DIRECTIONS if counts[each])
    return f"Against the baseline: {said}." if said else "Nothing has changed since the baseline."


def _direction(before: Result | None, after: Result | None) -> str:
    if not after:
        return "gone"
    if not before or "skipped" in (before.verdict, after.verdict):
        return "worse" if after.fails() else "changed" if before else "new"
    if before.verdict == "error" and after.fails():
        return "worse"  # the baseline knew nothing against the subject
    was, now = (2 if each.fails() else int(each.is_known) for each in (before, after))
    return "worse" if now > was else "better" if now < was else "changed"


def _pairs(baseline: Sequence[Result], rows: Sequence[Result]) -> list[tuple[Result | None, Result | None]]:
    pairs: list[tuple[Result | None, Result | None]] = []
    for likeness in _LIKENESSES:
        groups: dict[Hashable, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
        for side, its in enumerate((baseline, rows)):
            for row in its:
                groups[row.scenario, row.subject.name, likeness(Column.of(row))][side].append(row)
        baseline, rows = [], []
        for old, new in groups.values():
            if len(old) == len(new) == 1:
                pairs.append((old[0], new[0]))
            else:
                baseline, rows = [*baseline, *old], [*rows, *new]
    return [*pairs, *((row, None) for row in baseline), *((None, row) for row in rows)]
