"""Takes the inventory of a live cluster, with nothing but GET requests."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lastrites.errors import LastritesError
from lastrites.kube.api import Api, Refused
from lastrites.kube.discovery import FAILURES, PARALLEL_REQUESTS, Discovery, reason, stream
from lastrites.kube.kinds import CONFIG_MAP, EVENT, NAMESPACE, POD, SECRET, Json, Kind, dig
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item, OwnerReference, type_of

_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"}
_FEW = 20  # for more objects of a kind than this, a list is cheaper than a request for each


class NotFound(LastritesError):
    """The object that was asked about does not exist."""


class Survey:
    def __init__(self, api: Api, discovery: Discovery) -> None:
        self._api, self._discovery = api, discovery
        self.inventory = Inventory()
        self.inventory.unseen |= {
            f"the API group {name}": why for name, why in sorted(discovery.broken.items())
        }
        self._broken_groups = {name.rpartition("/")[0] for name in discovery.broken}

    def around(self, kind: Kind, name: str, namespace: str) -> Item:
        """One object, and all that could bear on its deletion."""
        metadata = self._metadata(kind, name, namespace)
        if metadata is None:
            where = f" in the namespace {namespace}" if kind.namespaced else ""
            raise NotFound(f"there is no {kind.name} {name!r}{where}. It may have finished deleting")
        item = self.inventory.add(Item.of(kind, metadata))
        self.scan(name if kind == NAMESPACE else item.namespace)
        return item

    def scan(self, namespace: str) -> None:
        """One namespace, or with none, the whole cluster."""
        kinds = [kind for kind in self._discovery.stored_kinds if kind.namespaced or not namespace]
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            for items in pool.map(lambda kind: self._list(kind, namespace), kinds):
                for item in items:
                    self.inventory.add(item)
        self._find_owners()
        self._read_details(namespace)
        self._read_warnings(namespace)

    def _list(self, kind: Kind, namespace: str) -> list[Item]:
        items: list[Item] = []
        with self._noting(_resource(kind)):
            items.extend(Item.of(kind, each["metadata"]) for each in stream(self._api, kind, namespace))
            self.inventory.complete.add(type_of(kind.group, kind.name))
        return items

    def _find_owners(self) -> None:
        """Ask by name for the owners that no list could have shown."""
        inventory, asked = self.inventory, set()
        pending = list(inventory.items.values())
        for item in pending:
            for owner in item.owners:
                if owner.uid not in asked and inventory.state_of(owner, item) == "unseen":
                    asked.add(owner.uid)
                    pending += self._find_owner(owner, item.namespace)

    def _find_owner(self, owner: OwnerReference, namespace: str) -> list[Item]:
        kind = self._discovery.kind(owner.group, owner.kind)
        if kind is None:
            if owner.group not in self._broken_groups:
                self.inventory.absent.add(owner.uid)  # its very kind has been removed
        elif _resource(kind) not in self.inventory.unseen and (namespace or not kind.namespaced):
            with self._noting(_resource(kind)):
                if metadata := self._metadata(kind, owner.name, namespace):
                    return [self.inventory.add(Item.of(kind, metadata))]
                self.inventory.absent.add(owner.uid)
        return []

    def _read_details(self, namespace: str) -> None:
        """Read the whole of what is terminating, of its owners, and of the Pods that may hold a claim."""
        inventory = self.inventory
        stuck = inventory.terminating
        claiming = {item.namespace for item in stuck if item.type == "PersistentVolumeClaim"}
        pods = [item for each in claiming for item in inventory.contents[each] if item.kind == POD]
        wanted: dict[Kind, dict[str, Item]] = defaultdict(dict)
        for item in (*inventory.with_ancestors(stuck), *pods):
            if item.kind not in (SECRET, CONFIG_MAP):  # they have no status, and their data is not ours
                wanted[item.kind][item.uid] = item

        def read(kind: Kind) -> None:
            items = wanted[kind]
            few = (self._api.get(kind, item.name, item.namespace) for item in items.values())
            with self._noting(f"the status of {_resource(kind)}"):
                for whole in few if len(items) <= _FEW else stream(self._api, kind, namespace, whole=True):
                    if whole and (item := items.get(whole["metadata"]["uid"])):
                        item.learn(whole)

        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            list(pool.map(read, wanted))

    def _read_warnings(self, namespace: str) -> None:
        if not self.inventory.terminating:
            return
        with self._noting("events"):
            for event in stream(self._api, EVENT, namespace, whole=True, fieldSelector="type=Warning"):
                item = self.inventory.items.get(dig(event, "involvedObject", "uid"))
                if item and item.deleted_at:
                    item.note(event)

    def _metadata(self, kind: Kind, name: str, namespace: str) -> Json | None:
        try:
            found: Json = self._api.request("GET", kind.path(namespace, name), headers=_ONLY_METADATA)[
                "metadata"
            ]
        except Refused as refusal:
            if refusal.code != 404:
                raise
            return None
        return found

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except FAILURES as failure:
            self.inventory.unseen[what] = reason(failure)


def _resource(kind: Kind) -> str:
    return type_of(kind.group, kind.plural)
