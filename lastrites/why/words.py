"""A diagnosis as lines of text. They hold text from the cluster, so pass them through `tidy`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from lastrites.history.redaction import Redactor
from lastrites.text import printable
from lastrites.why.ages import format_age
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.items import Item
from lastrites.why.pictures import Picture
from lastrites.why.tree import Tree

_MOST_CAUSES, _MOST_UNSEEN, _WIDEST_LINE = 10, 12, 600


def explanation(diagnosis: Diagnosis, now: datetime) -> Iterator[str]:
    """Of one object."""
    (target,) = diagnosis.targets
    state = f"has been terminating for {format_age(now - target.deleted_at)}" if target.deleted_at else None
    yield f"{_located(target)} {state or 'is not terminating: it has not been deleted'}."
    tree = Tree(diagnosis, target, now).lines()
    yield from _paragraphs(tree, root_causes(diagnosis), known_bugs(diagnosis), _unseen(diagnosis))


def listing(diagnosis: Diagnosis, now: datetime, heading: str) -> Iterator[str]:
    """Of many objects, a line each."""
    yield heading
    yield from _paragraphs(_table(diagnosis, now), known_bugs(diagnosis), _unseen(diagnosis))


def root_causes(diagnosis: Diagnosis) -> Iterator[str]:
    alike: dict[object, list[Item]] = defaultdict(list)
    for item in diagnosis.causes:
        alike[
            item.kind, tuple(item.finalizers), *(each.code for each in diagnosis.holds[item].reasons)
        ].append(item)
    groups = list(alike.values())
    for first, *others in groups[:_MOST_CAUSES]:
        yield f"Root cause: {first}{_and_more(others)}"
        yield from (f"  {reason.text}" for reason in diagnosis.holds[first].reasons)
    if rest := sum(map(len, groups[_MOST_CAUSES:])):
        yield f"… and {rest} more, which -o json lists"


def known_bugs(diagnosis: Diagnosis) -> Iterator[str]:
    matches: dict[str, tuple[Picture, list[Item]]] = {}
    for item, pictures in diagnosis.bugs.items():
        for picture in pictures:
            matches.setdefault(picture.url, (picture, []))[1].append(item)
    for picture, (first, *others) in matches.values():
        yield f"{first}{_and_more(others)} looks like a known bug: {picture.title}"
        yield f"  {picture.url} (affects {picture.affects})"
        yield f"  Workaround: {picture.workaround}"
        if command := picture.command(first, diagnosis.inventory, diagnosis.kubectl):
            yield f"    {command}"


def tidy(lines: Iterable[str], redactor: Redactor) -> Iterator[str]:
    for line in lines:
        safe = printable(" ".join(redactor.text(line).split("\n")))
        is_command = safe.lstrip().startswith("kubectl ")
        yield safe if is_command or len(safe) <= _WIDEST_LINE else f"{safe[:_WIDEST_LINE]}…"


def _table(diagnosis: Diagnosis, now: datetime) -> Iterator[str]:
    rows = [("NAMESPACE", "OBJECT", "AGE", "ROOT CAUSE")] if diagnosis.targets else []
    for item in diagnosis.targets:
        cause = diagnosis.cause_of[item]
        reasons = "; ".join(reason.text for reason in diagnosis.holds[cause].reasons[:3])
        age = format_age(now - (item.deleted_at or now))
        rows.append(
            (item.namespace or "-", str(item), age, reasons if cause is item else f"{cause}: {reasons}")
        )
    widths = [min(max(map(len, column)), 60) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _unseen(diagnosis: Diagnosis) -> Iterator[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for what, reason in sorted(diagnosis.inventory.unseen.items()):
        by_reason[reason].append(what)
    if by_reason:
        yield "Could not see these, so the picture may be incomplete:"
    for reason, things in by_reason.items():
        rest = len(things) - _MOST_UNSEEN
        more = f" and {rest} more, which -o json lists" if rest > 0 else ""
        yield f"  {reason}: {', '.join(things[:_MOST_UNSEEN])}{more}"


def _paragraphs(*paragraphs: Iterable[str]) -> Iterator[str]:
    for paragraph in paragraphs:
        for number, line in enumerate(paragraph):
            yield from [line] if number else ["", line]


def _located(item: Item) -> str:
    return f"{item} in the namespace {item.namespace}" if item.namespace else str(item)


def _and_more(others: list[Item]) -> str:
    return f" (and {len(others)} more like it)" if others else ""
