"""Feeds one cluster's revisions and writes into the scenario's history, and keeps everyone else's out."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lastrites import timeouts
from lastrites.environment.control_plane import ControlPlane
from lastrites.errors import LastritesError
from lastrites.facts.objects import controller_finalizers
from lastrites.history.entries import Entry, Key, Revision, Write
from lastrites.history.history import History
from lastrites.kube.api import Refused
from lastrites.kube.kinds import EVENT, NAMESPACE, Json, Kind
from lastrites.kube.watch import Watch
from lastrites.names import IN_EVERY_NAMESPACE, NAMESPACE_PREFIX, OWNER_LABEL, is_scenario_namespace
from lastrites.proxy.faults import Fault, Faults, Target
from lastrites.proxy.requests import answer, parse
from lastrites.scenario.waiting import Waiter


class Recorder:
    """Also the proxy's observer, for as long as the scenario lasts."""

    def __init__(
        self, plane: ControlPlane, scenario_id: str, history: History, waiter: Waiter, faults: Faults
    ) -> None:
        self.plane, self.namespace = plane, NAMESPACE_PREFIX + scenario_id
        self.watches: dict[tuple[Kind, str], Watch] = {}  # by kind and namespace
        self.present: dict[str, tuple[Kind, Json]] = {}  # by UID, as far as the watches have told
        self.before_release: Callable[[], None] | None = None  # before a write that may take a finalizer
        self._id, self._history, self._waiter, self._faults = scenario_id, history, waiter, faults
        self._starting = threading.Lock()
        # One object can be served in several versions, and must be recorded in only one.
        self._recorded_as: dict[tuple[str, str], Kind] = {}  # by group and kind
        self._served: dict[tuple[str, str], Kind] = {}  # by group and resource
        self._namespaces = {"", self.namespace}  # those in which the scenario or its subject has been at work
        self._our_uids: set[str] = set()
        self._requested: set[Key] = set()  # what a write may have created
        self._closed = False

    @property
    def kinds(self) -> list[Kind]:
        return list(self._recorded_as.values())

    def begin(self) -> None:
        self.plane.api.create(NAMESPACE.manifest(self.namespace, {"labels": {OWNER_LABEL: self._id}}))
        self.watch(EVENT)

    def kind_of(self, key: Key) -> Kind:
        return self._recorded_as[key.group, key.kind]

    def key(self, kind: Kind, name: str, namespace: str | None = None) -> Key:
        where = (namespace or self.namespace) if kind.namespaced else ""
        return Key(self.plane.name, kind.group, kind.name, where, name)

    def watch(self, kind: Kind, namespace: str | None = None) -> Kind:
        """Record the kind in that namespace, or in the scenario's. Returns it as discovery describes it."""
        served = self.plane.api.find_kind(kind.api_version, kind.name)
        where = self.key(served, "", namespace).namespace
        with self._starting:
            kind = self._recorded_as.get((served.group, served.name)) or self.plane.readable_as(served)
            if (kind, where) not in self.watches and not self._closed:
                self._recorded_as[kind.group, kind.name] = kind
                self.watches[kind, where] = Watch(self.plane.api, kind, partial(self._on_event, kind), where)
                self._namespaces.add(where)
        return served

    def owns(self, found: Json) -> bool:
        """Whether it belongs in this history. That is no licence to remove it: see `plane.may_remove`."""
        metadata = found["metadata"]
        return (
            metadata.get("namespace") == self.namespace
            or metadata["uid"] in self._our_uids
            or (metadata.get("labels") or {}).get(OWNER_LABEL) == self._id
            or self._id in metadata["name"]
            or any(owner["uid"] in self._our_uids for owner in metadata.get("ownerReferences", []))
        )

    def catch_up(self) -> None:
        """Return once the history has all that the API server had when this was called."""
        for (kind, where), watch in list(self.watches.items()):
            present = [
                each for each in self._history.latest() if each.key == self.key(kind, each.key.name, where)
            ]
            existing = watch.snapshot(whole=False)[0]
            listed = {each["metadata"]["uid"]: each for each in existing if self.owns(each)}
            for found in listed.values():
                self.await_revision(self.key(kind, found["metadata"]["name"], where), found)
            for revision in present:
                if not revision.deleted and revision.metadata["uid"] not in listed:
                    self.await_revision(revision.key, revision.object, deleted=True)

    def await_revision(self, key: Key, found: Json, *, deleted: bool = False) -> Revision:
        """The first revision that is at least as new as `found`, or that records its end."""

        def arrived() -> Revision | None:
            first = None
            for revision in reversed(self._history.revisions(key)):
                if int(revision.metadata["resourceVersion"]) < int(found["metadata"]["resourceVersion"]):
                    break
                if not deleted or revision.deleted:
                    first = revision
            return first

        self._waiter.until(arrived, timeouts.scaled(timeouts.REQUEST))
        if revision := arrived():
            return revision
        raise LastritesError(f"the history has a gap: the watch never delivered a change to {key}")

    def on_own_write(
        self, actor: str, method: str, url: str, code: int, sent: bytes, received: bytes
    ) -> None:
        request = parse(method, url, sent)
        if request and (request.is_write or (request.dry_run and code >= 400)):
            write = answer(request.as_write(self.plane.name, actor, sent), code, received)
            with suppress(Refused):
                self._discover(write)
            self.record(write)

    def check(self) -> None:
        self.plane.check_routes()
        for watch in list(self.watches.values()):
            watch.check()

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for watch in self.watches.values():
            watch.close()

    def needs_preparing(self, write: Write) -> bool:
        if not self._concerns_us(write):
            return False
        if not (served := self._served.get((write.group, write.resource))):
            return True
        watched = (self._recorded_as.get((served.group, served.name)), write.namespace) in self.watches
        return (not watched and self._is_worth_a_watch(write)) or self._may_release(write)

    def prepare(self, write: Write) -> None:
        """Watch a kind before the subject's first write to it, so that nothing it makes is missed."""
        with suppress(Refused):  # the subject is about to be refused in the same way
            served = self._discover(write)
            if self._is_worth_a_watch(write):
                self.watch(served, write.namespace)
        if self.before_release and self._may_release(write):
            self.before_release()

    def intercept(self, target: Target) -> Fault | None:
        if isinstance(target, Write) and target.verb != "watch":
            if not self._concerns_us(target):
                return None
            if target.may_create and not self._may_be_for_others(target):
                self._requested.add(target.key)
        return self._faults.catch(target)

    def record(self, entry: Entry) -> None:
        if not isinstance(entry, Write) or self._concerns_us(entry):
            self._history.record(entry)

    def _discover(self, write: Write) -> Kind:
        served = self._served[write.group, write.resource] = self.plane.api.find_kind(
            write.api_version, write.resource
        )
        write.kind = served.name
        return served

    def _is_worth_a_watch(self, write: Write) -> bool:
        # Both API groups serve the same Events, and the core one is always watched.
        return write.may_create and write.resource != "events" and not self._is_unasked(write)

    def _may_release(self, write: Write) -> bool:
        last = self._history.revisions(write.key)[-1:] if self.before_release else []
        return not write.subresource and any(controller_finalizers(each.object) for each in last)

    def _is_unasked(self, write: Write) -> bool:
        routine = (write.kind, write.name) in IN_EVERY_NAMESPACE or write.resource == "clustertrustbundles"
        return routine and write.verb == "create" and write.actor in self.plane.builtin_actors

    def _may_be_for_others(self, write: Write) -> bool:
        """In a shared namespace, Kubernetes also serves what is not ours, such as the operator's Service."""
        ours = (found["metadata"]["name"] for kind, found in list(self.present.values()) if kind == NAMESPACE)
        return write.actor in self.plane.builtin_actors and write.namespace not in {"", self.namespace, *ours}

    def _concerns_us(self, write: Write) -> bool:
        """A subject's writes do wherever they go, unless they are late ones for an earlier scenario."""
        if served := self._served.get((write.group, write.resource)):
            write.kind = served.name
        namespace = write.name if write.resource == "namespaces" else write.namespace
        if write.actor in self.plane.builtin_actors:
            return namespace in self._namespaces and not self._is_unasked(write)
        return namespace == self.namespace or not is_scenario_namespace(namespace)

    def _on_event(self, kind: Kind, change: str, found: Json) -> None:
        metadata = found["metadata"]
        key = self.key(kind, metadata["name"], metadata.get("namespace"))
        asked_for = {key, key._replace(name=metadata.get("generateName", key.name))}
        if (change == "ADDED" and not asked_for.isdisjoint(self._requested)) or self.owns(found):
            self._our_uids.add(metadata["uid"])
            self.present[metadata["uid"]] = kind, found
            if change == "DELETED":
                del self.present[metadata["uid"]]
            self._history.record(Revision(key, found, change == "DELETED"))
