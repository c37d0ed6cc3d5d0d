"""Many controllers delete a paused object as usual, so a pause counts only if it is tied to a finalizer."""

import json
from collections.abc import Iterator
from functools import cached_property

from lastrites.facts.certainty import Certainty
from lastrites.facts.groups import project_of
from lastrites.facts.pauses import Pause
from lastrites.why.inventory import Inventory, spread
from lastrites.why.items import Item
from lastrites.why.reasons import Reason, Step, address_of


class Pauses:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def of(self, item: Item) -> Iterator[Reason]:
        """One with no tie has the certainty `unknown`."""
        if pause := item.paused_by:
            yield _reason("paused", f"it is paused by {pause}", pause, item, item)
        owners = (self._nearest_paused.get(each) for each in self._inventory.owners(item))
        above = next((each for each in owners if each and each is not item), None)
        if above and (pause := above.paused_by):
            yield _reason("owner-paused", f"{above}, above it, is paused by {pause}", pause, above, item)

    @cached_property
    def _nearest_paused(self) -> dict[Item, Item]:
        paused = (item for item in self._inventory.items.values() if item.paused_by)
        return spread(paused, self._inventory.dependents_of)


def _reason(code: str, text: str, pause: Pause, paused: Item, item: Item) -> Reason:
    is_key = pause.where in ("annotation", "label")
    projects = set(map(project_of, item.finalizers)) - {""}
    if item.says_it_is_paused and (project_of(item.kind.group) in projects or not projects):
        certainty = Certainty.OBSERVED
    elif project_of(pause.key if is_key else paused.kind.group) not in projects or pause.key == "suspend":
        certainty = Certainty.UNKNOWN  # by convention, to suspend only stops new work
    else:
        certainty = Certainty.LIKELY if is_key else Certainty.GUESS
    resume = ("patch", *address_of(paused), "--type=merge", "-p", json.dumps(pause.patch(paused=False)))
    advice = f"Find out why {paused} was paused: a migration or a restore may rely on it. Then resume it."
    return Reason(
        code, text, certainty, (Step(advice, () if pause.where == "condition" else resume, safe=False),)
    )
