"""What runs have created in a cluster, by UID. It is kept in that cluster, for whoever comes after a kill.

A write is announced here before it is sent, so that one whose answer never came can still be accounted for.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

import msgspec

from lastrites.errors import LastritesError
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import CONFIG_MAP, EVENT, NAMESPACE, Json, Kind, dig
from lastrites.names import OWNER_LABEL, SET_UP

NAME, NAMESPACE_OF_LEDGER = "lastrites-ledger", "default"
_ANNOUNCED = "announced-"
_SLACK_SECONDS = 3  # timestamps are in whole seconds, and a request takes time to arrive
_PATIENCE_SECONDS = 5
_FIRST_PRUNING = 500


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    namespace: str
    name: str
    uid: str = ""  # none in the announcement of a create
    label: str = ""  # the value of our label, as we last left it
    changes: dict[str, float] = {}  # when each field manager last wrote for us
    version: str = ""  # in their place, for an object that was created empty: none are ever tracked
    manager: str = ""  # of an announced write
    announced: float = 0  # by the API server's clock


def changes_to(found: Json) -> dict[str, float]:
    """When each field manager last changed anything but the status."""
    changes: dict[str, float] = {}
    for each in found["metadata"].get("managedFields") or []:
        if each.get("subresource") != "status":
            manager = each.get("manager", "")
            changes[manager] = max(changes.get(manager, 0), _seconds(each.get("time")))
    return changes


def is_tracked(found: Json) -> bool:
    return bool(found["metadata"].get("managedFields"))


def created(found: Json) -> float:
    return _seconds(found["metadata"].get("creationTimestamp"))


def label_of(found: Json) -> str:
    return dig(found, "metadata", "labels", OWNER_LABEL) or ""


class Ledger:
    """The constructor only reads. Write only with the cluster's claim in hand, after `open`."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._entries: dict[str, Entry] = {}  # by UID, and announcements by a key of their own
        self._in_flight: set[str] = set()
        self._changed, self._saving = threading.Condition(), threading.Lock()
        self._saved: dict[str, Entry | None] = {}
        self._clock_offset, self._pruning_at = 0.0, _FIRST_PRUNING
        self._load(api.get(CONFIG_MAP, NAME, NAMESPACE_OF_LEDGER))

    @property
    def entries(self) -> list[Entry]:
        return [each for each in self._entries.copy().values() if not each.announced]

    def entry(self, uid: str) -> Entry | None:
        return self._entries.get(uid)

    def has_namespace(self, name: str) -> bool:
        return any(each.name == name and each.kind == NAMESPACE for each in self.entries)

    def look_up(self, entry: Entry) -> Json | None:
        """The very object, if it still exists."""
        found = self._api.get(entry.kind, entry.name, entry.namespace)
        return found if found and entry.uid in ("", found["metadata"]["uid"]) else None

    def open(self) -> None:
        metadata = {"namespace": NAMESPACE_OF_LEDGER, "labels": {OWNER_LABEL: SET_UP}}
        blank = CONFIG_MAP.manifest(NAME, metadata)
        self._load(self._api.get(CONFIG_MAP, NAME, NAMESPACE_OF_LEDGER) or self._api.create(blank))
        trial = CONFIG_MAP.manifest(f"{NAME}-clock", metadata)
        self._clock_offset = created(self._api.create(trial, dryRun="All")) + 0.5 - time.time()
        self._save()

    def close(self) -> None:
        """An empty ledger leaves no trace."""
        if self._uid and not self._entries:
            with tolerating(404, 409):
                self._api.delete(CONFIG_MAP, NAME, NAMESPACE_OF_LEDGER, preconditions={"uid": self._uid})

    @contextmanager
    def writing(
        self, kind: Kind, namespace: str, name: str, before: Json | None, manager: str
    ) -> Iterator[Callable[[Json | None], None]]:
        """Around a write to an object of ours, or to a name that is free.

        Call what this gives with the object that was written, or with None if nothing was. Otherwise the
        cluster is asked.
        """
        key, uid = _ANNOUNCED + secrets.token_hex(8), dig(before, "metadata", "uid") or ""
        announcement = Entry(kind, namespace, name, uid, manager=manager, announced=self._now())
        told: list[Json | None] = []
        with self._changed:
            self._entries[key] = announcement
            self._in_flight.add(key)
        try:
            self._save()
            yield told.append
        finally:
            try:
                if not told:
                    self._account_for(announcement, until=self._now())
                elif found := told[0]:
                    earlier = changes_to(before).items() if before else ()
                    self._enter(announcement, found, dict(changes_to(found).items() - earlier))
                del self._entries[key]
            finally:
                with self._changed:
                    self._in_flight.remove(key)
                    self._changed.notify_all()
            self._save()
        if len(self._entries) > self._pruning_at:
            self._pruning_at = 2 * len(self._entries)
            self.strike(each.uid for each in self.entries if not self.look_up(each))

    def pending(self) -> set[str]:
        """The writes that have no answer yet. A watch can tell of an object before its maker has heard."""
        with self._changed:
            return set(self._in_flight)

    def await_answers(self, pending: set[str]) -> bool:
        """False if there was none to await. One may wait for a webhook that in turn waits for us."""
        with self._changed:
            self._changed.wait_for(lambda: pending.isdisjoint(self._in_flight), _PATIENCE_SECONDS)
        return bool(pending)

    def account_for_the_unanswered(self) -> None:
        for key, each in self._entries.copy().items():
            if each.announced and key not in self._in_flight:
                self._account_for(each, until=each.announced)
                del self._entries[key]

    def strike(self, uids: Iterable[str]) -> None:
        for uid in uids:
            self._entries.pop(uid, None)
        self._save()

    def _now(self) -> float:
        return time.time() + self._clock_offset

    def _load(self, stored: Json | None) -> None:
        self._uid: str = dig(stored, "metadata", "uid") or ""
        #: Nothing older is ours, whatever an entry says.
        self.began = created(stored) if stored else float("inf")
        where = f"the ConfigMap {NAMESPACE_OF_LEDGER}/{NAME}"
        if stored and not label_of(stored):
            raise LastritesError(f"lastrites needs the name of {where}, which it did not make")
        try:
            texts = dig(stored, "data") or {}
            self._entries = {key: msgspec.json.decode(text, type=Entry) for key, text in texts.items()}
        except msgspec.MsgspecError as error:
            raise LastritesError(
                f"{where} is damaged ({error}). Delete what it lists by hand, and then the ConfigMap"
            ) from None
        self._saved = dict(self._entries)
        self.account_for_the_unanswered()

    def _account_for(self, announcement: Entry, until: float) -> None:
        """The name was free or ours just before, so what our writer did to it just then was our doing."""

        def is_then(moment: float) -> bool:
            return announcement.announced - _SLACK_SECONDS <= moment <= until + _SLACK_SECONDS

        found = self.look_up(announcement) if announcement.name else None
        if not found:
            self._entries.pop(announcement.uid, None)
        elif announcement.uid or is_then(created(found)):
            at = changes_to(found).get(announcement.manager, 0)
            self._enter(announcement, found, {announcement.manager: at if is_then(at) else 0})

    def _enter(self, announcement: Entry, found: Json, changes: dict[str, float]) -> None:
        uid, name = found["metadata"]["uid"], found["metadata"]["name"]
        with self._changed:
            known = old.changes if (old := self._entries.get(uid)) else {}
            changes = known | {manager: max(at, known.get(manager, 0)) for manager, at in changes.items()}
            version = "" if is_tracked(found) else found["metadata"]["resourceVersion"]
            self._entries[uid] = Entry(
                announcement.kind, announcement.namespace, name, uid, label_of(found), changes, version
            )

    def _save(self) -> None:
        with self._saving:
            # Events are many, and expire by themselves.
            wanted = {key: each for key, each in self._entries.copy().items() if each.kind.name != EVENT.name}
            keys = [key for key in wanted.keys() | self._saved if wanted.get(key) is not self._saved.get(key)]
            if not keys:
                return
            data = {key: msgspec.json.encode(wanted[key]).decode() if key in wanted else None for key in keys}
            try:
                self._api.patch(
                    CONFIG_MAP, NAME, {"metadata": {"uid": self._uid}, "data": data}, NAMESPACE_OF_LEDGER
                )
            except Refused as refusal:
                raise LastritesError(
                    f"cannot keep the ledger of this run's {len(wanted)} objects in the ConfigMap "
                    f"{NAMESPACE_OF_LEDGER}/{NAME}: {refusal.message}"
                ) from None
            self._saved = dict(wanted)


def _seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0
