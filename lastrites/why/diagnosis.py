"""Follows what waits for what, down to the root causes. No recursion: a chain may be 50,000 long."""

from collections import defaultdict
from collections.abc import Sequence

from lastrites.text import counted
from lastrites.why.holds import Hold, Holds, Reason
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.pictures import Picture, known_pictures


class Diagnosis:
    def __init__(
        self, inventory: Inventory, targets: Sequence[Item], kubectl: Sequence[str] = ("kubectl",)
    ) -> None:
        """`kubectl` is how the commands that it suggests begin."""
        self.inventory, self.targets, self.kubectl = inventory, targets, kubectl
        self.holds: dict[Item, Hold] = {}  # of the targets, and of all that they wait for
        self.cause_of: dict[Item, Item] = {}  # the nearest root cause of each
        self.bugs: dict[Item, list[Picture]] = {}
        self._waiters: dict[Item, list[Item]] = defaultdict(list)
        self._follow([item for item in targets if item.deleted_at])
        self._blame(self.causes)
        self._find_cycles()

    @property
    def causes(self) -> list[Item]:
        return [item for item, hold in self.holds.items() if hold.reasons]

    def _follow(self, pending: list[Item]) -> None:
        holds = Holds(self.inventory)
        for item in pending:
            if item in self.holds:
                continue
            self.holds[item] = holds.of(item)
            for awaited in self.holds[item].waits_for:
                self._waiters[awaited].append(item)
                pending.append(awaited)
            if item.deleted_at and (
                bugs := [each for each in known_pictures() if each.matches(item, self.inventory)]
            ):
                self.bugs[item] = bugs

    def _blame(self, causes: list[Item]) -> None:
        self.cause_of |= {cause: cause for cause in causes}
        for item in causes:
            for waiter in self._waiters[item]:
                if waiter not in self.cause_of:
                    self.cause_of[waiter] = self.cause_of[item]
                    causes.append(waiter)

    def _find_cycles(self) -> None:
        """Whatever leads to no cause leads round in a circle, which is then the cause."""
        for item in self.holds:
            if item in self.cause_of:
                continue
            path: dict[Item, int] = {}
            while item not in path:
                path[item] = len(path)
                item = next(iter(self.holds[item].waits_for))
            following = next(iter(self.holds[item].waits_for))
            size = counted(len(path) - path[item], "object")
            text = f"it waits for itself, by way of {following}: a cycle of {size}"
            self.holds[item].reasons.append(Reason("cycle", text))
            self._blame([item])
