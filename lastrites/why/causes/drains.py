"""Pods that cannot be evicted from a Node that is being drained."""

from lastrites.facts.certainty import Certainty
from lastrites.kube.kinds import NODE, POD
from lastrites.why.causes.admission import selects
from lastrites.why.inventory import Inventory
from lastrites.why.items import BUDGET, Budget, Item, resource_of
from lastrites.why.reasons import ITSELF, Reason, Step


class Drains:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def stuck_on(self, node: Item) -> list[Item]:
        """The Pods that do not stop, or may not be evicted."""
        pods = (
            each for each in self._inventory.referrers.get(node, ()) if each.kind == POD and each.is_drained
        )
        return [each for each in pods if each.deleted_at or each.opts_out_by or self.budgets_keeping(each)]

    def budgets_keeping(self, pod: Item) -> list[Item]:
        """As the eviction API decides."""
        if not self._is_to_be_evicted(pod) or pod.phase == "Pending":
            return []
        covering = {
            each: budget
            for each in self._inventory.instances[resource_of(BUDGET)]
            if (budget := each.budget)
            and each.namespace == pod.namespace
            and selects(budget.selector, pod.labels)
        }
        if len(covering) != 1:  # it refuses a Pod that has two
            return list(covering)
        ((item, budget),) = covering.items()
        is_unready = any(each[:2] == ("Ready", "False") for each in pod.conditions)
        lets_it_go = budget.always_evicts_unready or budget.healthy >= budget.needed > 0
        return [] if budget.allowed > 0 or (is_unready and lets_it_go) else [item]

    def obstacle(self, item: Item) -> Reason | None:
        """Of a budget, or of a Pod that asks to stay."""
        if item.budget:
            return _exhausted(item.budget)
        return _opts_out(item) if item.opts_out_by and self._is_to_be_evicted(item) else None

    def _is_to_be_evicted(self, pod: Item) -> bool:
        node = self._inventory.named(NODE.name, "", pod.node) if pod.kind == POD and pod.node else None
        return bool(node and pod.is_drained and pod in self._inventory.referrers.get(node, ()))


def _exhausted(budget: Budget) -> Reason:
    if budget.allowed > 0:
        step = Step("Change the selectors so that each Pod has one budget.", ("edit", ITSELF), safe=False)
        return Reason(
            "budget", "it shares a Pod with another budget, so that Pod cannot be evicted", steps=(step,)
        )
    healthy, needed = budget.healthy, budget.needed
    text = (
        f"it allows no disruption, so no Pod of it can be evicted: {healthy} healthy, and it needs {needed}"
    )
    steps = (
        Step(
            "Get more of its Pods ready on other Nodes: mend or scale up their workload.",
            ("describe", ITSELF),
        ),
        Step(
            "Or relax it, once you know that the workload can do without a Pod.", ("edit", ITSELF), safe=False
        ),
    )
    return Reason("budget", text, steps=steps)


def _opts_out(pod: Item) -> Reason:
    step = Step(
        "Remove the annotation, once you know that its work may stop.",
        ("annotate", ITSELF, f"{pod.opts_out_by}-"),
        safe=False,
    )
    text = f"it is not evicted from the Node {pod.node}, because it has the annotation {pod.opts_out_by}"
    return Reason("budget", text, Certainty.LIKELY, (step,))
