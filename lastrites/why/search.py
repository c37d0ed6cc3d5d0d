"""Searches every namespace for what refers to the stuck objects, and then to those. It only reads."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from lastrites.facts.certainty import Certainty
from lastrites.facts.groups import is_built_in
from lastrites.facts.objects import owner_uids
from lastrites.facts.references import Reference, Referents, mentions
from lastrites.kube.api import Api, Refused
from lastrites.kube.discovery import FAILURES, PARALLEL_REQUESTS, Discovery, reason
from lastrites.kube.kinds import CRD, EVENT, NAMESPACE, NODE, POD, Json, Kind, dig
from lastrites.why.causes.finalizers import may_wait_for_users
from lastrites.why.inventory import Inventory, spread
from lastrites.why.items import BUDGET, Item, resource_of, type_of
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.survey import Survey
from lastrites.why.waits import Waits

_MOST_ROUNDS, _FEW_NAMES = 4, 20
_MOST_TO_ONE, _MOST_OF_A_KIND, _MOST_READ_FORWARDS = 300, 2000, 200
# These keep records of other objects, and use none.
_RECORDS = {"Endpoints", "EndpointSlice", "Lease", "ControllerRevision", "IPAddress", CRD.name}
# Of the built-in kinds, only these can name a custom object outside their metadata.
_OPEN_TO_ANY_KIND = {"PersistentVolumeClaim", "Ingress", "IngressClass", "HorizontalPodAutoscaler"}
_WITH_DATA = {"Secret", "ConfigMap"}
_DRAINING = re.compile("drain|evict|nodeRef", re.IGNORECASE)
_ELSEWHERE = "what refers to it from outside its namespace"


class _Listing(NamedTuple):
    kind: Kind
    namespace: str
    whole: bool


class _Tie(NamedTuple):
    referrer: Item
    target: Item
    reference: Reference | None  # none from a dependent


class Search:
    def __init__(self, api: Api, discovery: Discovery, survey: Survey, lookups: Lookups) -> None:
        self._api, self._survey, self._lookups = api, survey, lookups
        self._inventory: Inventory = survey.inventory
        self._referents = Referents(discovery.stored_kinds)
        self._kinds = [
            kind for kind in discovery.stored_kinds if not (is_built_in(kind.group) and kind.name in _RECORDS)
        ]
        self._wanted: dict[str, list[Item]] = {}  # by name
        self._is_thorough = not self._inventory.broken

    def follow(self, targets: Sequence[Item]) -> None:
        self._follow(targets)
        self._survey.finish()

    def _follow(self, targets: Sequence[Item]) -> None:
        inventory, done = self._inventory, set[Item]()
        for _ in range(_MOST_ROUNDS):
            reached = spread(targets, Waits(inventory).all_of)
            drained = [inventory.drains[each] for each in reached if each in inventory.drains]
            named = [each for item in reached for each in inventory.stuck_referents.get(item, ())]
            wanted = {*filter(self._is_wanted, (*reached, *named)), *drained} - done
            if not wanted:
                return
            # A few more names cost nothing, and may save a round.
            others = set(filter(self._is_wanted, inventory.terminating)) - done
            wanted |= others if len(wanted | others) <= _FEW_NAMES else set()
            done |= wanted
            self._search(sorted(wanted, key=lambda each: each.uid))
        if set(filter(self._is_wanted, spread(targets, Waits(inventory).all_of))) - done:
            inventory.unseen["the end of a chain of references"] = f"only {_MOST_ROUNDS} links are followed"

    def _is_wanted(self, item: Item) -> bool:
        """Of one in another namespace, not even the dependents are known yet."""
        if not item.deleted_at or item.kind in (NAMESPACE, CRD):
            return False
        return any(map(may_wait_for_users, item.finalizers)) or not self._inventory.covers(item)

    def _search(self, wanted: list[Item]) -> None:
        inventory, self._wanted = self._inventory, {}
        for item in wanted:
            self._wanted.setdefault(item.name, []).append(item)
        named_by: dict[str, list[Reference]] = {  # by UID, for as many as are read forwards too
            each.uid: []
            for each in islice((each for each in wanted if each.kind != POD), _MOST_READ_FORWARDS)
        }
        found: dict[Item, None] = {}
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            for ties in pool.map(lambda each: self._read(each, named_by), self._listings(wanted)):
                for referrer, target, reference in ties:
                    item = inventory.add(referrer)
                    found[item] = None
                    if reference:
                        inventory.note_reference(item, target, reference)
        inventory.searched.update(wanted if self._is_thorough else ())
        self._survey.complete([each for each in found if not inventory.covers(each)])
        self._read_events([*wanted, *found])
        for uid, references in named_by.items():
            self._look_up_referents(inventory.items[uid], references)
        if any(each.kind == NODE for each in wanted):
            self._read_budgets()

    def _listings(self, wanted: list[Item]) -> Iterator[_Listing]:
        inventory = self._inventory
        # A built-in spec names nothing in another namespace.
        homes = {each.namespace for each in wanted if each.is_built_in}
        for kind in self._kinds:
            if resource_of(kind) in inventory.unseen or resource_of(kind) in inventory.unconvertible:
                self._is_thorough = False
            elif not inventory.namespace and not inventory.instances[resource_of(kind)]:
                continue
            elif not is_built_in(kind.group) or kind.name in _OPEN_TO_ANY_KIND:
                yield _Listing(kind, "", whole=True)
            elif not homes or kind.name in _WITH_DATA:
                yield _Listing(kind, "", whole=False)
            elif len(homes) == 1 and "" not in homes and kind.namespaced:
                yield from (_Listing(kind, min(homes), whole=True), _Listing(kind, "", whole=False))
            else:
                yield _Listing(kind, "", whole=True)

    def _read(self, listing: _Listing, named_by: dict[str, list[Reference]]) -> list[_Tie]:
        kind, inventory = listing.kind, self._inventory
        ties: list[_Tie] = []
        counts: Counter[Item] = Counter()
        names, schema = set(self._wanted), None
        unscanned = {each.uid: each for each in chain(*self._wanted.values()) if not inventory.covers(each)}
        unread = self._survey.unread.get(kind, {}) if listing.whole else {}
        for found in self._stream(listing, [] if unread else list(names)):
            metadata, found["apiVersion"] = found["metadata"], kind.api_version
            uid = metadata.get("uid")
            if uid in unread:
                unread.pop(uid).learn(found)
            if not names:
                if unread:
                    continue
                break
            if schema is None and (uid in named_by or mentions(found, names)):
                schema = self._schema(kind)
            if uid in named_by:
                named_by[uid] += self._referents.named_by(found, schema)
            its = [] if schema is None else list(self._targets(found, schema, names))
            owned_by = owner_uids(found) if unscanned else ()
            its += ((unscanned[each], None) for each in owned_by if each in unscanned)
            if not its:
                continue
            item = inventory.items.get(uid) or Item.of(kind, metadata)
            if listing.whole:
                item.learn(found)
            ties += (_Tie(item, *each) for each in its)
            counts.update({target for target, _ in its})
            popular = {target.name for target, _ in its if counts[target] >= _MOST_TO_ONE}
            if crowded := names if len(ties) >= _MOST_OF_A_KIND else popular:
                inventory.unseen[f"more references from {resource_of(kind)}"] = "too many to follow"
                names, self._is_thorough = names - crowded, False
        return ties

    def _targets(self, found: Json, schema: Json, names: set[str]) -> Iterator[tuple[Item, Reference | None]]:
        for reference in self._referents.named_by(found, schema, names):
            for each in self._wanted[reference.name]:
                is_another = each.uid != found["metadata"].get("uid")
                if is_another and reference.is_to(each.kind, each.namespace, each.name, each.uid):
                    yield each, reference

    def _stream(self, listing: _Listing, names: list[str]) -> Iterator[Json]:
        """Whoever may not look everywhere gets the namespace that was asked about."""
        kind, namespace, whole = listing
        home, containing = self._inventory.namespace, names if len(names) <= _FEW_NAMES else []
        try:
            yield from self._api.stream(kind, namespace, whole=whole, containing=containing)
        except FAILURES as failure:
            self._is_thorough = self._is_thorough and kind == EVENT
            is_outside = isinstance(failure, Refused) and failure.code == 403 and home and not namespace
            self._inventory.unseen[_ELSEWHERE if is_outside else resource_of(kind)] = reason(failure)
            if is_outside and kind.namespaced:
                yield from self._stream(_Listing(kind, home, whole), names)

    def _schema(self, kind: Kind) -> Json:
        with suppress(Unseen):
            crd = None if is_built_in(kind.group) else self._lookups.get(CRD, resource_of(kind))
            for version in dig(crd, "spec", "versions") or ():
                if kind.api_version.endswith(f"/{version['name']}"):
                    return dig(version, "schema", "openAPIV3Schema") or {}
        return {}

    def _look_up_referents(self, item: Item, references: list[Reference]) -> None:
        """Note those that are missing or terminating, and a Node that is being drained for it."""
        inventory, said = self._inventory, str((item.conditions, item.warnings, item.notices))
        for reference in dict.fromkeys(each for each in references if each.certainty < Certainty.GUESS):
            kind, namespace, name = reference[:3]
            if kind == NAMESPACE or (kind.namespaced and not namespace):
                continue
            with suppress(Unseen):
                if kind == NODE and (found := self._lookups.get(NODE, name)):
                    if dig(found, "spec", "unschedulable") and _DRAINING.search(reference.field + said):
                        inventory.drains[item] = inventory.add(Item.of(NODE, found["metadata"]))
                elif referent := inventory.named(type_of(kind.group, kind.name), namespace, name):
                    if referent.deleted_at:
                        inventory.stuck_referents.setdefault(item, []).append(referent)
                elif reference.path[0] != "metadata" and not self._lookups.get(
                    kind, name, namespace, whole=False
                ):
                    inventory.missing.setdefault(item, []).append(reference)

    def _read_budgets(self) -> None:
        with suppress(Unseen):
            for found in self._lookups.all(BUDGET):
                self._inventory.add(Item.of(BUDGET, found["metadata"])).learn(found)

    def _read_events(self, items: list[Item]) -> None:
        homes = {each.namespace for each in items}
        if "events" not in self._inventory.unseen:
            listing = _Listing(EVENT, min(homes) if len(homes) == 1 else "", whole=True)
            for event in self._stream(listing, list({each.name for each in items})):
                self._inventory.note_event(event)
