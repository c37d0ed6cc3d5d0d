"""What keeps one object, seen from that object alone."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from lastrites.kube.kinds import NAMESPACE, POD
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item

_FOREGROUND, _ORPHAN = "foregroundDeletion", "orphan"
_CRD_CLEAN_UP = "customresourcecleanup.apiextensions.k8s.io"
_CLAIM_IN_USE, _VOLUME_IN_USE = "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"
_NAMESPACE_FAILURES = ("DiscoveryFailure", "ParsingFailure", "ContentFailure")


@dataclass(frozen=True, slots=True)
class Reason:
    """Something about the object itself. `code` is one of those in docs/why.md."""

    code: str
    text: str


@dataclass(slots=True)
class Hold:
    waits_for: dict[Item, None] = field(default_factory=dict)  # an ordered set
    reasons: list[Reason] = field(default_factory=list)


class Holds:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def of(self, item: Item) -> Hold:
        if not item.deleted_at:  # it is asked about because something waits for it
            return Hold(reasons=[Reason("not-deleted", "it has not been deleted")])
        hold = Hold()
        for finalizer in item.finalizers:
            self._follow_finalizer(item, finalizer, hold)
        if item.kind == NAMESPACE:
            self._follow_namespace(item, hold)
        if item.kind == POD and item.node and item.grace_seconds:
            text = f"the kubelet on the Node {item.node} has not confirmed that it has stopped"
            hold.reasons.append(Reason("kubelet", text))
        if item.paused_by:
            hold.reasons.append(Reason("paused", f"it is paused by {item.paused_by}"))
        if not hold.reasons and not hold.waits_for:
            hold.reasons.append(Reason("unknown", "nothing that could be seen holds it"))
        if hold.reasons:
            hold.reasons += self._trouble_above(item)
        return hold

    def _follow_finalizer(self, item: Item, finalizer: str, hold: Hold) -> None:
        inventory = self._inventory
        if finalizer in (_FOREGROUND, _ORPHAN):
            awaited = inventory.blockers[item.uid] if finalizer == _FOREGROUND else []
            reason = Reason("collector", f"the garbage collector has not removed the finalizer {finalizer}")
        else:
            reason = Reason("finalizer", f"{describe_finalizer(item, finalizer)} has not been removed")
            if finalizer == _CRD_CLEAN_UP:
                awaited = inventory.instances[item.name]
            elif finalizer == _CLAIM_IN_USE:
                awaited = self._pods_by_claim[item.namespace, item.name]
            elif finalizer == _VOLUME_IN_USE:
                claims = (inventory.named("PersistentVolumeClaim", *claim) for claim in item.claims)
                awaited = [claim for claim in claims if claim]
            else:
                # A guess: a controller usually keeps its finalizer until the dependents it deleted have gone.
                awaited = [each for each in inventory.dependents[item.uid] if each.deleted_at]
        hold.waits_for |= dict.fromkeys(awaited)
        if not awaited:
            hold.reasons.append(reason)

    def _follow_namespace(self, item: Item, hold: Hold) -> None:
        contents = self._inventory.contents[item.name]
        # Whatever else is left waits its turn behind these: from 1.33, all waits for the Pods.
        hold.waits_for |= dict.fromkeys(each for each in contents if each.deleted_at)
        for each in item.conditions:
            if each.status == "True" and each.type.endswith(_NAMESPACE_FAILURES):
                hold.reasons.append(Reason("namespace", f"the namespace controller reports: {each.message}"))
        if not hold.reasons and not hold.waits_for:
            left = "emptied it" if contents else "finished with it"
            hold.reasons.append(Reason("namespace", f"the namespace controller has not {left}"))

    def _trouble_above(self, item: Item) -> list[Reason]:
        """Any of these is normal for a moment, but may be why a controller has given up."""
        reasons = []
        for owner in item.owners:
            state = self._inventory.state_of(owner, item)
            if state == "gone":
                reasons.append(Reason("owner-gone", f"its owner {owner} is gone"))
            elif state == "replaced":
                text = f"its owner {owner} is gone, and the object that has the name now has another UID"
                reasons.append(Reason("owner-replaced", text))
        if paused := self._paused_above.get(item):
            reasons.append(Reason("owner-paused", f"{paused}, above it, is paused by {paused.paused_by}"))
        return reasons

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

    @cached_property
    def _pods_by_claim(self) -> dict[tuple[str, str], list[Item]]:
        pods = defaultdict(list)
        for item in self._inventory.items.values():
            for claim in item.claims if item.kind == POD else ():
                pods[claim].append(item)
        return pods


def describe_finalizer(item: Item, finalizer: str) -> str:
    managers = " and ".join(dict.fromkeys(filter(None, item.finalizers[finalizer])))
    return f"the finalizer {finalizer}" + (f" (set by {managers})" if managers else "")
