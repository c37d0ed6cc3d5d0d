"""Follows what waits for what, down to the root causes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from lastrites.facts.certainty import Certainty
from lastrites.text import counted
from lastrites.why.causes.finalizers import FOREGROUND
from lastrites.why.causes.owners import invalid_owners
from lastrites.why.holds import Hold, Holds
from lastrites.why.inventory import Inventory, spread
from lastrites.why.items import Item
from lastrites.why.lookups import Lookups
from lastrites.why.reasons import Reason, Step, address_of


class Diagnosis:
    def __init__(
        self,
        inventory: Inventory,
        targets: Sequence[Item],
        lookups: Lookups | None = None,
        options: Sequence[str] = (),
        leaks: Sequence[Item] = (),
    ) -> None:
        """`options` lead a suggested command to this cluster. `leaks` are listed besides the targets."""
        self.inventory, self.targets, self.options, self.leaks = inventory, targets, tuple(options), leaks
        self.holds: dict[Item, Hold] = {}  # of the targets, and of all that they wait for
        self.cause_of: dict[Item, Item] = {}  # the best root cause of each, and of equals the nearest
        self._waiters: dict[Item, list[Item]] = defaultdict(list)
        stuck = [item for item in (*targets, *leaks) if item.deleted_at or self._should_have_gone(item)]
        self._follow(stuck, Holds(inventory, lookups or Lookups()))
        self._find_cycles()
        ranked = sorted((item for item, hold in self.holds.items() if hold.reasons), key=self._rank)
        for _, equals in groupby(ranked, key=self._rank):
            self._blame(list(equals), self.cause_of)
        # What will pass by itself is worth naming only if there is nothing else to say of a target.
        named = {self.cause_of.get(item) for item in (*targets, *leaks)}
        self.causes = [item for item in ranked if item in named or not self._will_pass(item)]

    def best(self, cause: Item) -> Reason:
        return self.holds[cause].reasons[0]

    def grouped(self, items: Iterable[Item]) -> list[list[Item]]:
        """Those with the same cause, the surest cause first."""
        groups: dict[tuple[str, str], list[Item]] = defaultdict(list)
        for item in items:
            cause = self.cause_of[item]
            best = self.best(cause)
            groups[
                best.code, best.source or best.quote.replace(f'"{cause.name}"', "") or best.finding
            ].append(item)
        return sorted(groups.values(), key=lambda group: self._rank(self.cause_of[group[0]]))

    def _rank(self, cause: Item) -> tuple[int, int]:
        return self.best(cause).rank

    def _should_have_gone(self, item: Item) -> bool:
        states = {self.inventory.state_of(owner, item) for owner in item.owners}
        return bool(states) and (states <= {"gone", "replaced"} or any(invalid_owners(item, self.inventory)))

    def _will_pass(self, item: Item) -> bool:
        certainty = self.best(item).certainty
        return certainty == Certainty.PASSING or (certainty > Certainty.OBSERVED and item in self._recreated)

    @cached_property
    def _recreated(self) -> set[Item]:
        """All below an owner whose dependents come and go."""
        owners = (
            item
            for item, hold in self.holds.items()
            if hold.has("recreated") and FOREGROUND in item.finalizers
        )
        blockers = (each for item in owners for each in self.inventory.blockers[item.uid])
        return set(spread(blockers, self.inventory.dependents_of))

    def _follow(self, pending: list[Item], holds: Holds) -> None:
        for item in pending:
            if item not in self.holds:
                self.holds[item] = holds.of(item)
                for awaited in self.holds[item].waits_for:
                    self._waiters[awaited].append(item)
                    pending.append(awaited)

    def _blame(self, causes: list[Item], cause_of: dict[Item, Item]) -> None:
        def unexplained(items: list[Item]) -> list[Item]:
            return [each for each in items if each not in cause_of]

        cause_of |= spread(unexplained(causes), lambda item: unexplained(self._waiters[item]))

    def _find_cycles(self) -> None:
        """Whatever leads to no cause leads round in a circle, which is then the cause."""
        explained: dict[Item, Item] = {}
        self._blame([item for item, hold in self.holds.items() if hold.reasons], explained)
        for item in self.holds:
            if item in explained:
                continue
            path: dict[Item, int] = {}
            while item not in path:
                path[item] = len(path)
                item = next(iter(self.holds[item].waits_for))
            following = next(iter(self.holds[item].waits_for))
            size = counted(len(path) - path[item], "object")
            text = f"it waits for itself, by way of {following}: a cycle of {size}"
            advice = f"Remove the wrong one of the references that lead from {following} back to it."
            reason = Reason("cycle", text, steps=(Step(advice),))
            if any(self.holds[each].uses for each in list(path)[path[item] :]):  # it may not wait for those
                reason = replace(reason, certainty=Certainty.GUESS)
            elif FOREGROUND in item.finalizers:
                background = ("delete", *address_of(item), "--cascade=background", "--wait=false")
                step = Step("Delete it in the background instead, so that it goes first.", background)
                reason = replace(reason, steps=(step,))
            self.holds[item].reasons.append(reason)
            self._blame([item], explained)
