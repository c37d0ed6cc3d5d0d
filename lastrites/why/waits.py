"""What each finalizer waits for, and which writes the deletion still needs."""

from collections import defaultdict
from functools import cached_property

from lastrites.facts.certainty import Certainty
from lastrites.kube.kinds import NAMESPACE, NODE, POD
from lastrites.why.causes import finalizers
from lastrites.why.causes.drains import Drains
from lastrites.why.causes.users import Users
from lastrites.why.inventory import Inventory
from lastrites.why.items import CLAIM, VOLUME, Item
from lastrites.why.writes import Write

_MOST_ORPHANS = 20
_NO_FINALIZERS = {"finalizers": None}


class Waits:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.users, self.drains = Users(inventory), Drains(inventory)

    def all_of(self, item: Item) -> list[Item]:
        contents = self._inventory.contents[item.name] if item.kind == NAMESPACE and item.deleted_at else []
        held_by = (each for finalizer in item.finalizers for each in self.of(item, finalizer))
        return [*held_by, *self.for_users(item), *(each for each in contents if each.deleted_at)]

    def for_users(self, item: Item) -> list[Item]:
        """Of the Pods on a Node, those that cannot go say more than those that have not been asked to."""
        node = item if item.kind == NODE else self._inventory.drains.get(item)
        stuck = self.drains.stuck_on(node) if node else []
        users = (each.user for each in self.users.of(item) if each.certainty < Certainty.GUESS)
        return [*stuck, *(each for each in users if not stuck or each.deleted_at or not each.node)]

    def of(self, item: Item, finalizer: str) -> list[Item]:
        inventory = self._inventory
        match finalizer:
            case finalizers.FOREGROUND:
                return inventory.blockers[item.uid]
            case finalizers.ORPHAN:
                return []
            case finalizers.CRD_CLEAN_UP:
                return inventory.instances[item.name]
            case finalizers.CLAIM_IN_USE:
                return [each for each in self._holders[CLAIM, item.namespace, item.name] if each.kind == POD]
            case finalizers.VOLUME_IN_USE:
                claims = filter(None, (inventory.named(*each) for each in item.uses))
                return [each for each in claims if item.claim_uid in ("", each.uid)]
        if finalizer.startswith(finalizers.ATTACHER):
            return self._holders[item.type, "", item.name]
        # A guess: a controller usually keeps its finalizer until the dependents it deleted have gone.
        return [each for each in inventory.dependents[item.uid] if each.deleted_at]

    def kept_by(self, item: Item) -> list[Item]:
        """The terminating claims and volumes that it keeps."""
        if item.type == CLAIM:
            tied = self._holders[CLAIM, item.namespace, item.name]
            return [each for each in tied if each.type == VOLUME and each.deleted_at]
        return [each for used in item.uses if (each := self._inventory.named(*used)) and each.deleted_at]

    def writes(self, item: Item) -> list[Write]:
        if not item.deleted_at:
            return [Write(item, "its deletion", "DELETE")]
        writes = []
        if set(item.finalizers) - set(item.spec_finalizers):
            writes.append(Write(item, "the removal of its finalizer", metadata=_NO_FINALIZERS))
        if item.kind == NAMESPACE:
            writes.append(Write(item, "its finalization", subresource="finalize"))
        if item.kind == POD and item.grace_seconds:
            writes.append(Write(item, "its final deletion", "DELETE"))
        if finalizers.ORPHAN in item.finalizers:
            writes += (
                Write(each, f"the orphaning of {each}", metadata={"ownerReferences": None})
                for each in self._inventory.dependents[item.uid][:_MOST_ORPHANS]
            )
        return writes

    @cached_property
    def _holders(self) -> dict[tuple[str, str, str], list[Item]]:
        """Pods and volumes by their claims, and attachments by their volumes."""
        users = defaultdict(list)
        for item in self._inventory.items.values():
            for used in item.uses:
                users[used].append(item)
        return users
