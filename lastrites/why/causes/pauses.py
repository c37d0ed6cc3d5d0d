"""Many controllers delete a paused object as usual, so a pause counts only if it is tied to a finalizer."""

from collections.abc import Iterator
from functools import cached_property

from lastrites.why.causes.names import domain_of, project_of
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.reasons import Certainty, Reason, Step, address_of


class Pauses:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def of(self, item: Item) -> Iterator[Reason]:
        """One with no tie has the certainty `unknown`."""
        if item.paused_by:
            yield _reason("paused", f"it is paused by {item.paused_by}", item, item)
        if above := self._paused_above.get(item):
            yield _reason("owner-paused", f"{above}, above it, is paused by {above.paused_by}", above, item)

    @cached_property
    def _paused_above(self) -> dict[Item, Item]:
        """The nearest paused ancestor of each object that has one."""
        pending = [(item, item) for item in self._inventory.items.values() if item.paused_by]
        nearest: dict[Item, Item] = {}
        for item, paused in pending:
            for dependent in self._inventory.dependents[item.uid]:
                if dependent not in nearest and dependent is not paused:
                    nearest[dependent] = paused
                    pending.append((dependent, paused))
        return nearest


def _reason(code: str, text: str, paused: Item, item: Item) -> Reason:
    *words, mark = (paused.paused_by or "").split()
    is_key = words[-1:] in (["annotation"], ["label"])
    project = project_of(domain_of(mark) if is_key else paused.kind.group)
    projects = {project_of(domain_of(each)) for each in item.finalizers} - {""}
    if item.says_it_is_paused and (project_of(item.kind.group) in projects or not projects):
        certainty = Certainty.OBSERVED
    elif project not in projects or mark == "spec.suspend":  # by convention, that only stops new work
        certainty = Certainty.UNKNOWN
    else:
        certainty = Certainty.LIKELY if is_key else Certainty.GUESS
    if is_key:
        resume = ("annotate" if words[-1] == "annotation" else "label", *address_of(paused), f"{mark}-")
    elif mark.startswith("spec."):
        resume = ("patch", *address_of(paused), "--type=merge", "-p", f'{{"spec":{{"{mark[5:]}":false}}}}')
    else:
        resume = ()
    step = Step(
        f"Find out why {paused} was paused: a migration or a restore may rely on it. Then resume it.",
        resume,
        safe=False,
    )
    return Reason(code, text, certainty, (step,))
