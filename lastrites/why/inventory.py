"""The objects that could be seen, indexed by how they are tied together, and what could not be seen."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal

from lastrites.facts.objects import Owner
from lastrites.facts.references import Reference
from lastrites.kube.kinds import NAMESPACE, Json, Kind
from lastrites.why.items import Item, type_of
from lastrites.why.writes import Answer

OwnerState = Literal["present", "gone", "replaced", "unseen"]


class Inventory:
    def __init__(self) -> None:
        self.namespace = ""  # the one that was searched, or none for all
        self.items: dict[str, Item] = {}  # by UID
        self.unseen: dict[str, str] = {}  # why, by what
        self.broken: set[str] = set()  # the API versions that did not answer
        self.complete: set[str] = set()  # the types of which no object that matters was missed
        self.absent: set[str] = set()  # the UIDs of owners that are known not to exist, besides
        self.gone_namespaces: set[str] = set()  # finalized by hand, with their content still stored
        self.dependents: dict[str, list[Item]] = defaultdict(list)  # by the owner's UID
        self.blockers: dict[str, list[Item]] = defaultdict(list)  # likewise
        self.contents: dict[str, list[Item]] = defaultdict(list)  # by namespace
        self.instances: dict[str, list[Item]] = defaultdict(list)  # by the name that their CRD has
        self.kinds: dict[str, Kind] = {}  # by type, each in its preferred version
        self.served: dict[tuple[str, str], Kind] = {}  # by API version and kind; empty if that is not known
        self.unconvertible: dict[str, str] = {}  # how reading it failed, by resource
        self.last_writes: dict[tuple[str, str], str] = {}  # when, by field manager and API group
        self.answers: dict[Item, list[Answer]] = {}  # to dry runs, or to the subject of a scenario
        self.was_probed = False
        self.referrers: dict[Item, dict[Item, Reference]] = {}  # of each object, with their surest reference
        self.searched: set[Item] = set()  # those of which no referrer can have been missed
        self.missing: dict[Item, list[Reference]] = {}  # what each names that does not exist
        self.stuck_referents: dict[Item, list[Item]] = {}  # what each names that is terminating
        self.drains: dict[Item, Item] = {}  # the cordoned Node that each names
        self._referring: set[Item] = set()
        self._named: dict[tuple[str, str, str], Item] = {}

    def add(self, item: Item) -> Item:
        if item.uid not in self.items:
            self.items[item.uid] = self._named[item.type, item.namespace, item.name] = item
            self.contents[item.namespace].append(item)
            self.instances[item.resource].append(item)
            for uid, blocks in {owner.uid: owner.blocks for owner in item.owners}.items():
                self.dependents[uid].append(item)
                if blocks:
                    self.blockers[uid].append(item)
        return self.items[item.uid]

    def note_event(self, event: Json) -> None:
        about = event.get("involvedObject") or {}
        type = type_of(about.get("apiVersion", "").rpartition("/")[0], about.get("kind", ""))
        by_name = self.named(type, about.get("namespace", ""), about.get("name", ""))
        item = self.items.get(about["uid"]) if about.get("uid") else by_name
        if item and (item.deleted_at or item in self._referring):
            item.note(event)

    def note_reference(self, referrer: Item, target: Item, reference: Reference) -> None:
        self._referring.add(referrer)
        known = self.referrers.setdefault(target, {})
        both = (known.get(referrer, reference), reference)
        known[referrer] = min(both, key=lambda each: (each.certainty, each.path[0] != "spec"))

    def covers(self, item: Item) -> bool:
        """All around it was listed."""
        return self.namespace in ("", item.namespace) or (
            item.kind == NAMESPACE and item.name == self.namespace
        )

    def is_closing(self, namespace: str) -> bool:
        home = self.named(NAMESPACE.name, "", namespace)
        return bool(home and home.deleted_at)

    def late_blockers(self, item: Item) -> list[Item]:
        """Those that were created after its deletion began."""
        began, blockers = item.deleted_at, self.blockers[item.uid]
        return [each for each in blockers if began and each.created_at and each.created_at > began]

    @property
    def terminating(self) -> list[Item]:
        return [item for item in self.items.values() if item.deleted_at]

    def named(self, type: str, namespace: str, name: str) -> Item | None:
        """In that namespace, or cluster-wide."""
        return self._named.get((type, namespace, name)) or self._named.get((type, "", name))

    def state_of(self, owner: Owner, dependent: Item) -> OwnerState:
        type = type_of(owner.group, owner.kind)
        if owner.uid in self.items:
            return "present"
        if self.named(type, dependent.namespace, owner.name):
            return "replaced"
        was_listed = type in self.complete and (not dependent.namespace or self.covers(dependent))
        return "gone" if was_listed or owner.uid in self.absent else "unseen"

    def owners(self, item: Item) -> list[Item]:
        """Those that are present, the controlling one first."""
        references = sorted(item.owners, key=lambda owner: not owner.controls)
        return [self.items[owner.uid] for owner in references if owner.uid in self.items]

    def dependents_of(self, item: Item) -> list[Item]:
        return self.dependents[item.uid]

    def below(self, item: Item) -> list[Item]:
        """Its dependents, and a Namespace's content."""
        return self.dependents[item.uid] + (self.contents[item.name] if item.kind == NAMESPACE else [])


def spread(sources: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]]) -> dict[Item, Item]:
    """All that can be reached from them, each with the nearest of them. A chain may be 50,000 long."""
    nearest = {each: each for each in sources}
    pending = list(nearest)
    for item in pending:
        for each in neighbours(item):
            if each not in nearest:
                nearest[each] = nearest[item]
                pending.append(each)
    return nearest
