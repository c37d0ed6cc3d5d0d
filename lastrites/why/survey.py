"""Takes the inventory of a live cluster, with nothing but GET requests."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

from lastrites.errors import LastritesError
from lastrites.facts.groups import is_built_in
from lastrites.facts.objects import Owner
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.discovery import FAILURES, PARALLEL_REQUESTS, Discovery, reason
from lastrites.kube.kinds import CONFIG_MAP, EVENT, NAMESPACE, POD, SECRET, Json, Kind
from lastrites.why.causes.finalizers import FOREGROUND
from lastrites.why.inventory import Inventory, spread
from lastrites.why.items import CLAIM, VOLUME, Item, resource_of, type_of
from lastrites.why.lookups import Lookups, Unseen

ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"}
_FEW = 20  # for more objects of a kind than this, a list is cheaper than a request for each
_MOMENT = timedelta(seconds=1)
_SECOND_LOOKS, _PAUSE_SECONDS, _SMALL_LIST = 3, 0.4, 500

_Read = TypeVar("_Read")


class NotFound(LastritesError):
    """The object that was asked about does not exist."""


class Survey:
    def __init__(self, api: Api, discovery: Discovery) -> None:
        self._api, self._discovery = api, discovery
        self.inventory = Inventory()
        #: Objects that are still to be read whole, by UID. A search that lists their kind may do it.
        self.unread: dict[Kind, dict[str, Item]] = defaultdict(dict)
        self.inventory.unseen |= {
            f"the API group {name}": why for name, why in sorted(discovery.broken.items())
        }
        self.inventory.served = {(kind.api_version, kind.name): kind for kind in discovery.served_kinds}
        self.inventory.kinds = {
            type_of(kind.group, kind.name): kind for kind in reversed(discovery.served_kinds)
        }
        self.inventory.broken = set(discovery.broken)

    def around(self, kind: Kind, name: str, namespace: str) -> Item:
        """One object, and all that could bear on its deletion."""
        kind, metadata = self._in_any_version(kind, lambda kind: _metadata(self._api, kind, name, namespace))
        if metadata is None:
            where = f" in the namespace {namespace}" if kind.namespaced else ""
            raise NotFound(f"there is no {kind.name} {name!r}{where}. It may have finished deleting")
        item = self.inventory.add(Item.of(kind, metadata))
        self.scan(name if kind == NAMESPACE else item.namespace)
        return item

    def scan(self, namespace: str) -> None:
        """One namespace, or with none, the whole cluster."""
        self.inventory.namespace = namespace
        kinds = [kind for kind in self._discovery.stored_kinds if kind.namespaced or not namespace]
        for item in self._list_all(kinds, namespace):
            self.inventory.add(item)
        self._look_again(kinds, namespace)
        self._find_owners(list(self.inventory.items.values()))
        self._find_gone_namespaces()
        self._read_details(self.inventory.terminating, namespace)
        self._read_warnings(namespace)

    def complete(self, items: list[Item]) -> None:
        """Of objects that were found outside the namespace."""
        self._find_owners(list(items))
        self._read_details([each for each in items if each.deleted_at], "")

    def _list_all(self, kinds: list[Kind], namespace: str) -> Iterator[Item]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            for items in pool.map(lambda kind: self._list(kind, namespace), kinds):
                yield from items

    def _list(self, kind: Kind, namespace: str) -> list[Item]:
        items: list[Item] = []

        def read(kind: Kind) -> None:
            last_writes, group = self.inventory.last_writes, kind.group
            for each in self._api.stream(kind, namespace):
                items.append(Item.of(kind, each["metadata"]))
                for entry in each["metadata"].get("managedFields") or ():
                    writer = (entry.get("manager", ""), group)
                    last_writes[writer] = max(last_writes.get(writer, ""), entry.get("time", ""))

        with self._noting(resource_of(kind)):
            self._in_any_version(kind, read)
            self.inventory.complete.add(type_of(kind.group, kind.name))
        return items

    def _in_any_version(self, kind: Kind, read: Callable[[Kind], _Read]) -> tuple[Kind, _Read]:
        """While a conversion webhook is down, an object can be read only in its stored version."""
        others = [
            each
            for each in self._discovery.served_kinds
            if resource_of(each) == resource_of(kind) and each != kind
        ]
        while True:
            try:
                return kind, read(kind)
            except Refused as refusal:
                if "conversion webhook" not in refusal.message:
                    raise
                self.inventory.unconvertible.setdefault(resource_of(kind), refusal.message)
                if not others:
                    raise
                kind = others.pop(0)

    def _look_again(self, kinds: list[Kind], namespace: str) -> None:
        """One look misses the cluster-scoped and short-lived dependents of a foreground deletion."""
        inventory = self.inventory
        owners = [item for item in inventory.terminating if FOREGROUND in item.finalizers]
        small = [kind for kind in kinds if len(inventory.instances[resource_of(kind)]) < _SMALL_LIST]
        unlisted = [kind for kind in self._discovery.stored_kinds if kind not in kinds]
        for _ in range(_SECOND_LOOKS):
            unexplained = {item.uid for item in owners if self._may_hide_dependents(item)}
            if not unexplained:
                return
            time.sleep(_PAUSE_SECONDS)
            readable = [kind for kind in (*small, *unlisted) if resource_of(kind) not in inventory.unseen]
            for item in self._list_all(readable, namespace):
                if not item.namespace or any(each.uid in unexplained for each in item.owners):
                    inventory.add(item)
            unlisted = []

    def _may_hide_dependents(self, owner: Item) -> bool:
        blockers = self.inventory.blockers[owner.uid]
        stuck = (each for each in blockers if each.deleted_at and each.finalizers)
        # Times are in whole seconds, so one that is about as old as the deletion may have come after it.
        is_settled = any(
            each.created_at and owner.deleted_at and each.created_at < owner.deleted_at - _MOMENT
            for each in stuck
        )
        return not is_settled and not self.inventory.late_blockers(owner)

    def _find_owners(self, pending: list[Item]) -> None:
        """Ask by name for the owners that no list could have shown."""
        inventory, asked = self.inventory, set()
        for item in pending:
            for owner in item.owners:
                if owner.uid not in asked and inventory.state_of(owner, item) == "unseen":
                    asked.add(owner.uid)
                    pending += self._find_owner(owner, item.namespace)

    def _find_owner(self, owner: Owner, namespace: str) -> list[Item]:
        kind = self._discovery.kind(owner.group, owner.kind)
        if kind is None:
            if not any(each.startswith(f"{owner.group}/") for each in self.inventory.broken):
                self.inventory.absent.add(owner.uid)  # its very kind has been removed
        elif resource_of(kind) not in self.inventory.unseen and (namespace or not kind.namespaced):
            with self._noting(resource_of(kind)):
                if metadata := _metadata(self._api, kind, owner.name, namespace):
                    return [self.inventory.add(Item.of(kind, metadata))]
                self.inventory.absent.add(owner.uid)
        return []

    def _find_gone_namespaces(self) -> None:
        inventory = self.inventory
        for name in {item.namespace for item in inventory.terminating} - {""}:
            with tolerating(403):  # a tenant need not be allowed to read their own
                if not (inventory.named(NAMESPACE.name, "", name) or self._api.get(NAMESPACE, name)):
                    inventory.gone_namespaces.add(name)

    def _read_details(self, stuck: list[Item], namespace: str) -> None:
        """Read the whole of what is terminating, of its owners, and of what may hold a claim or a volume."""
        inventory = self.inventory
        claiming = {item.namespace for item in stuck if item.type == CLAIM}
        pods = [item for each in claiming for item in inventory.contents[each] if item.kind == POD]
        attached = (
            inventory.instances["volumeattachments.storage.k8s.io"]
            if any(item.type == VOLUME for item in stuck)
            else []
        )
        for item in (*spread(stuck, inventory.owners), *pods, *attached):
            if item.kind not in (SECRET, CONFIG_MAP):  # they have no status, and their data is not ours
                self.unread[item.kind][item.uid] = item
        now = (kind for kind, items in self.unread.items() if is_built_in(kind.group) or len(items) <= _FEW)
        self._read_whole(list(now), namespace)

    def finish(self) -> None:
        homes = {item.namespace for items in self.unread.values() for item in items.values()} - {""}
        self._read_whole(list(self.unread), min(homes) if len(homes) == 1 else "")

    def _read_whole(self, kinds: list[Kind], namespace: str) -> None:
        def read(kind: Kind) -> None:
            items = self.unread.pop(kind)
            few = (self._api.get(kind, item.name, item.namespace) for item in items.values())
            with self._noting(f"the status of {resource_of(kind)}"):
                for whole in few if len(items) <= _FEW else self._api.stream(kind, namespace, whole=True):
                    if whole and (item := items.get(whole["metadata"]["uid"])):
                        item.learn(whole)

        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            list(pool.map(read, kinds))

    def _read_warnings(self, namespace: str) -> None:
        if not self.inventory.terminating:
            return
        with self._noting("events"):
            for event in self._api.stream(EVENT, namespace, whole=True, fieldSelector="type=Warning"):
                self.inventory.note_event(event)

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except FAILURES as failure:
            self.inventory.unseen[what] = reason(failure)


class LiveLookups(Lookups):
    """Each question is asked once, and only when a diagnosis comes to need it."""

    is_live = True

    def __init__(self, api: Api, inventory: Inventory, now: datetime) -> None:
        super().__init__(now)
        self._api, self._unseen = api, inventory.unseen
        self._found: dict[tuple[Kind, str, str, bool], Json | Exception | None] = {}

    def get(self, kind: Kind, name: str, namespace: str = "", *, whole: bool = True) -> Json | None:
        key = (kind, name, namespace, whole)
        if key not in self._found:
            try:
                if whole:
                    self._found[key] = self._api.get(kind, name, namespace)
                else:
                    metadata = _metadata(self._api, kind, name, namespace)
                    self._found[key] = metadata and {"metadata": metadata}
            except FAILURES as failure:
                self._found[key] = failure
        found = self._found[key]
        if isinstance(found, Exception):
            raise self._missed(kind, found)
        return found

    def all(self, kind: Kind, namespace: str = "", *, whole: bool = True, **query: str) -> Iterator[Json]:
        try:
            yield from self._api.stream(kind, namespace, whole=whole, containing=(), **query)
        except FAILURES as failure:
            raise self._missed(
                kind, failure, "" if namespace else " of the whole cluster" * kind.namespaced
            ) from None

    def version(self) -> tuple[int, ...]:
        try:
            return tuple(map(int, re.findall(r"\d+", self._api.request("GET", "/version")["gitVersion"])[:2]))
        except FAILURES:
            raise Unseen from None

    def _missed(self, kind: Kind, failure: Exception, where: str = "") -> Unseen:
        if resource_of(kind) not in self._unseen:
            self._unseen[resource_of(kind) + where] = reason(failure)
        return Unseen()


def _metadata(api: Api, kind: Kind, name: str, namespace: str) -> Json | None:
    with tolerating(404):
        found: Json = api.request("GET", kind.path(namespace, name), headers=ONLY_METADATA)["metadata"]
        return found
    return None
