"""A diagnosis as lines of text. They hold text from the cluster, so pass them through `tidy`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from lastrites.facts.certainty import Certainty
from lastrites.history.redaction import Redactor
from lastrites.text import counted, printable
from lastrites.why.ages import format_age
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.items import Item
from lastrites.why.reasons import Command
from lastrites.why.signatures import Signature
from lastrites.why.tree import Tree

_MOST_CAUSES, _MOST_UNSEEN, _MOST_NAMED, _WIDEST_LINE = 10, 12, 4, 1000


def explanation(diagnosis: Diagnosis, now: datetime) -> Iterator[str]:
    """Of one object."""
    (target,) = diagnosis.targets
    state = f"has been terminating for {format_age(now - target.deleted_at)}" if target.deleted_at else None
    yield f"{_located(target)} {state or 'is not terminating: it has not been deleted'}."
    tree = Tree(diagnosis, target, now).lines()
    yield from _paragraphs(tree, root_causes(diagnosis), known_bugs(diagnosis), _unseen(diagnosis))


def listing(diagnosis: Diagnosis, now: datetime, heading: str) -> Iterator[str]:
    """Of many objects, a line each, under the cause that they share."""
    yield heading
    groups = (_group(diagnosis, each, now) for each in diagnosis.grouped(diagnosis.targets))
    leaks = (
        [[f"Not terminating, but left behind for good: {counted(len(diagnosis.leaks), 'object')}."]]
        if diagnosis.leaks
        else []
    )
    leaked = (_group(diagnosis, each, now) for each in diagnosis.grouped(diagnosis.leaks))
    yield from _paragraphs(*groups, *leaks, *leaked, known_bugs(diagnosis), _unseen(diagnosis))


def root_causes(diagnosis: Diagnosis, *, advise: bool = True) -> Iterator[str]:
    alike: dict[object, list[Item]] = defaultdict(list)
    for item in diagnosis.causes:
        best = diagnosis.best(item)
        codes = (each.code for each in diagnosis.holds[item].reasons)
        alike[item.kind, best.source or best.finding, tuple(item.finalizers), *codes].append(item)
    groups = list(alike.values())
    homes = {each.namespace or each.name for each in diagnosis.targets}
    for first, *others in groups[:_MOST_CAUSES]:
        name = _located(first) if first.namespace not in homes else first
        yield f"Root cause: {name}{_and_more(others)}"
        yield from (f"  {line}" for line in _reasons(diagnosis, first))
        yield from _next_steps(diagnosis, first) if advise else ()
    if rest := sum(map(len, groups[_MOST_CAUSES:])):
        yield f"… and {rest} more, which -o json lists"


def known_bugs(diagnosis: Diagnosis) -> Iterator[str]:
    matches: dict[str, tuple[Signature, list[Item]]] = {}
    for item, hold in diagnosis.holds.items():
        for signature in hold.bugs:
            matches.setdefault(signature.url, (signature, []))[1].append(item)
    for signature, (first, *others) in matches.values():
        yield f"{first}{_and_more(others)} looks like a known bug: {signature.title}"
        yield f"  {signature.url} (affects {signature.affects})"
        yield f"  Workaround: {signature.workaround}"
        if command := signature.command(first, diagnosis.inventory, diagnosis.options):
            yield Command(f"    {command}")


def tidy(lines: Iterable[str], redactor: Redactor) -> Iterator[str]:
    for line in lines:
        safe = printable(" ".join(redactor.text(line).split("\n")))
        yield safe if isinstance(line, Command) or len(safe) <= _WIDEST_LINE else f"{safe[:_WIDEST_LINE]}…"


def _reasons(diagnosis: Diagnosis, cause: Item) -> list[str]:
    best, *others = diagnosis.holds[cause].reasons
    first = f"{best.text}. The cause is unknown" if best.certainty == Certainty.UNKNOWN else best.text
    return [first, *(each.text for each in others)]


def _next_steps(diagnosis: Diagnosis, cause: Item, heading: str = "Next:") -> Iterator[str]:
    steps = dict.fromkeys(step for reason in diagnosis.holds[cause].reasons for step in reason.steps)
    yield from [heading] if steps else []
    for step in steps:
        yield f"  - {step.text}"
        if command := step.command(cause, diagnosis.options):
            yield Command(f"      {command}")


def _group(diagnosis: Diagnosis, items: list[Item], now: datetime) -> Iterator[str]:
    cause = diagnosis.cause_of[items[0]]
    yield f"Root cause: {_reasons(diagnosis, cause)[0]}"
    rows = [("NAMESPACE", "OBJECT", "AGE", "HELD UP BY")]
    for item in items:
        age = format_age(now - item.deleted_at) if item.deleted_at else "-"
        its = diagnosis.cause_of[item]
        rows.append((item.namespace or "-", str(item), age, "-" if its is item else str(its)))
    widths = [min(max(map(len, column)), 60) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
    others = (each for each in diagnosis.holds[cause].reasons[1:] if not each.is_symptom)
    yield from (f"  Also, of {cause}: {each.text}" for each in others)
    yield from _next_steps(diagnosis, cause, f"Next, for {_located(cause)}:")


def _unseen(diagnosis: Diagnosis) -> Iterator[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for what, reason in sorted(diagnosis.inventory.unseen.items()):
        by_reason[reason].append(what)
    if by_reason:
        yield "Could not see these, so the answer may be incomplete:"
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
    named = f": {', '.join(map(str, others))}" if len(others) <= _MOST_NAMED else ""
    return f" (and {len(others)} more like it{named})" if others else ""
