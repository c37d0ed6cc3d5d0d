"""Draws an object between its owners and its dependents. However large the cluster, the drawing is small."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from lastrites.kube.kinds import NAMESPACE
from lastrites.why.ages import format_age
from lastrites.why.causes.finalizers import describe_finalizer
from lastrites.why.causes.reports import is_worth_showing, waiting_notices
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.items import Item

SHOWN_WARNINGS = 3
_MOST_OWNERS, _MOST_CHILDREN, _MOST_LEVELS, _MOST_OBJECTS = 5, 8, 8, 40
_STATES = {"gone": "gone", "replaced": "gone; its name now has another UID", "unseen": "could not be seen"}


class Tree:
    def __init__(self, diagnosis: Diagnosis, target: Item, now: datetime | None) -> None:
        """Without `now`, no ages are shown."""
        self._diagnosis, self._inventory, self._target, self._now = (
            diagnosis,
            diagnosis.inventory,
            target,
            now,
        )
        self._drawn: set[Item] = set()

    def lines(self) -> Iterator[str]:
        owners, indent = self._owners(), ""
        for depth, (_, label) in enumerate(reversed(owners)):
            yield indent + ("└─ " if depth else "") + label
            indent += "   " if depth else ""
        parent, head, body = (owners[0][0], "└─ ", "   ") if owners else ("", "", "")
        yield from self._draw(self._target, parent, indent + head, indent + body, 0)

    def _owners(self) -> list[tuple[str, str]]:
        """The UID and the label of the controlling owner, of its owner, and so on."""
        chain: list[tuple[str, str]] = []
        item: Item | None = self._target
        seen = {self._target.uid}
        while item and item.owners:
            owner = max(item.owners, key=lambda each: each.controls)
            if owner.uid in seen:
                break
            if len(chain) == _MOST_OWNERS:
                return [*chain, ("", "… more owners")]
            seen.add(owner.uid)
            state, item = self._inventory.state_of(owner, item), self._inventory.items.get(owner.uid)
            chain.append((owner.uid, self._label(item) if item else f"{owner}  [{_STATES[state]}]"))
        return chain

    def _draw(self, item: Item, parent: str, head: str, body: str, level: int) -> Iterator[str]:
        if item in self._drawn:
            yield f"{head}{item}  [shown above]"
            return
        self._drawn.add(item)
        yield head + self._label(item, parent)
        children = self._children(item)
        for note in self._notes(item, parent):
            yield body + ("│  " if children else "   ") + note
        for number, child in enumerate(children):
            if number == _MOST_CHILDREN or level == _MOST_LEVELS or len(self._drawn) >= _MOST_OBJECTS:
                yield f"{body}└─ … and {_census(children[number:])}"
                break
            twig, trunk = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
            yield from self._draw(child, item.uid, body + twig, body + trunk, level + 1)

    def _children(self, item: Item) -> list[Item]:
        """What it waits for comes first."""
        hold = self._diagnosis.holds.get(item)
        contents = self._inventory.contents[item.name] if item.kind == NAMESPACE else []
        unowned = (each for each in contents if not self._inventory.owners(each))
        return list(
            dict.fromkeys(
                [*(hold.waits_for if hold else ()), *self._inventory.dependents[item.uid], *unowned]
            )
        )

    def _label(self, item: Item, parent: str = "") -> str:
        marks = []
        if item.deleted_at:
            marks.append(
                f"terminating for {format_age(self._now - item.deleted_at)}" if self._now else "terminating"
            )
        if item.paused_by:
            marks.append("paused")
        owner = self._inventory.items.get(parent)
        if (
            owner
            and "foregroundDeletion" in owner.finalizers
            and any(each.blocks and each.uid == parent for each in item.owners)
        ):
            marks.append("blocks its owner")
        hold = self._diagnosis.holds.get(owner) if owner else None
        if owner and hold and item in hold.waits_for:
            if reference := self._inventory.referrers.get(owner, {}).get(item):
                marks.append(f"refers to it in {reference.field}")
            elif item.budget:
                marks.append("forbids its eviction")
            elif item.node and owner in self._inventory.drains:
                marks.append(f"on its Node {item.node}")
        elsewhere = item.namespace and item.namespace != (self._target.namespace or self._target.name)
        return f"{item}{f' in {item.namespace}' if elsewhere else ''}" + (
            f"  [{', '.join(marks)}]" if marks else ""
        )

    def _notes(self, item: Item, parent: str) -> Iterator[str]:
        for finalizer in item.finalizers:
            yield f"held by {describe_finalizer(item, finalizer)}"
        if not item.deleted_at and item not in self._diagnosis.holds:
            return
        for owner in [each for each in item.owners if each.uid != parent][:_MOST_OWNERS]:
            state = _STATES.get(self._inventory.state_of(owner, item))
            yield f"owned by {owner}" + (f"  [{state}]" if state else "")
        yield from (f"reports {each}" for each in item.conditions if is_worth_showing(each))
        for warning in item.warnings[:SHOWN_WARNINGS]:
            again = f" (x{warning.times})" if warning.times > 1 else ""
            yield f"warning {warning.reason}{again}: {warning.message}"
        yield from (f"event {each.reason}: {each.message}" for each in waiting_notices(item)[:1])


def _census(items: list[Item]) -> str:
    kinds = Counter(item.kind.name for item in items)
    commonest = ", ".join(f"{number} {kind}" for kind, number in kinds.most_common(5))
    return f"{len(items)} more ({commonest}{', …' if len(kinds) > 5 else ''})"
