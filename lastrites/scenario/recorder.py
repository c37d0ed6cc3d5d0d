"""Feeds one cluster's revisions and writes into the scenario's history, and keeps everyone else's out."""

import threading
from functools import partial

from lastrites import timeouts
from lastrites.backends.plane import OWNER_LABEL, Plane
from lastrites.errors import LastritesError
from lastrites.history.entries import Key, Revision, Write
from lastrites.history.traps import Trap
from lastrites.kube.api import Refused
from lastrites.kube.kinds import Json, Kind
from lastrites.kube.watch import Watch
from lastrites.proxy.requests import answer, parse
from lastrites.scenario.stage import Stage

NAMESPACE_PREFIX = "lastrites-"
_IN_EVERY_NAMESPACE = ("create", "serviceaccounts", "default", "")


class Recorder:
    """Also the proxy's observer, for as long as the scenario lasts."""

    def __init__(self, stage: Stage, plane: Plane, namespace: str) -> None:
        self._stage, self._plane, self._namespace = stage, plane, namespace
        self.watches: dict[Kind, Watch] = {}
        self.present: dict[str, tuple[Kind, Json]] = {}  # by UID, as far as the watches have told
        self._starting = threading.Lock()
        self._known_resources: set[tuple[str, str]] = set()
        self._our_uids: set[str] = set()
        self._written_by_subject: set[tuple[str, str]] = set()
        self._closed = False

    def watch(self, kind: Kind) -> None:
        with self._starting:
            # One object can be served in several versions, and must be recorded in only one.
            if (kind.group, kind.plural) not in self._known_resources and not self._closed:
                self.watches[kind] = Watch(
                    self._plane.api, kind, partial(self._on_event, kind), self._namespace
                )
                self._known_resources.add((kind.group, kind.plural))

    def key(self, kind: Kind, name: str) -> Key:
        return Key(self._plane.place, kind.name, name)

    def owns(self, kind: Kind, found: Json) -> bool:
        metadata = found["metadata"]
        return (
            kind.namespaced
            or metadata["uid"] in self._our_uids
            or (metadata.get("labels") or {}).get(OWNER_LABEL) == self._stage.id
            or self._stage.id in metadata["name"]
            or any(owner["uid"] in self._our_uids for owner in metadata.get("ownerReferences", []))
        )

    def catch_up(self) -> None:
        """Return once the history has all that the API server had when this was called."""
        history = self._stage.history
        for kind, watch in list(self.watches.items()):
            present = [each for each in history.latest() if each.key == self.key(kind, each.key.name)]
            listed = {each["metadata"]["uid"]: each for each in watch.snapshot()[0] if self.owns(kind, each)}
            for found in listed.values():
                self.await_revision(self.key(kind, found["metadata"]["name"]), found)
            for revision in present:
                if not revision.deleted and revision.metadata["uid"] not in listed:
                    self.await_revision(revision.key, revision.object, deleted=True)

    def await_revision(self, key: Key, found: Json, *, deleted: bool = False) -> Revision:
        """The first revision that is at least as new as `found`, or that records its end."""
        history, metadata = self._stage.history, found["metadata"]

        def arrived() -> Revision | None:
            first = None
            for revision in reversed(history.revisions(key)):
                if int(revision.metadata["resourceVersion"]) < int(metadata["resourceVersion"]):
                    break
                if not deleted or revision.deleted:
                    first = revision
            return first

        self._stage.wait(arrived, timeouts.scaled(timeouts.REQUEST))
        if revision := arrived():
            return revision
        raise LastritesError(f"the history has a gap: the watch never delivered a change to {key}")

    def on_own_write(
        self, actor: str, method: str, url: str, code: int, sent: bytes, received: bytes
    ) -> None:
        request = parse(method, url)
        if request and (request.is_write or (request.dry_run and code >= 400)):
            self.record(answer(request.as_write(self._plane.place, actor, sent), code, received))

    def check(self) -> None:
        for watch in list(self.watches.values()):
            watch.check()

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for watch in self.watches.values():
            watch.close()

    def needs_preparing(self, write: Write) -> bool:
        resource = (write.api_version.rpartition("/")[0], write.resource)
        # Both API groups serve the same Events, and the core one is always watched.
        known = resource in self._known_resources or write.resource == "events"
        return not known and self._concerns_us(write) and write.may_create

    def prepare(self, write: Write) -> None:
        """Watch a kind before the subject's first write to it, so that nothing it makes is missed."""
        try:
            self.watch(self._plane.api.find_kind(write.api_version, write.resource))
        except Refused:
            return  # the subject is about to be refused in the same way

    def intercept(self, write: Write) -> Trap | None:
        if not self._concerns_us(write):
            return None
        if write.may_create:
            self._written_by_subject.add((write.resource, write.name))
        return self._stage.traps.catch(write)

    def intercept_event(self, watch: Write) -> Trap | None:
        return self._stage.traps.catch(watch)

    def record(self, write: Write) -> None:
        if self._concerns_us(write):
            self._stage.history.record(write)

    def _concerns_us(self, write: Write) -> bool:
        if (write.verb, write.resource, write.name, write.subresource) == _IN_EVERY_NAMESPACE:
            return False  # it is not worth a watch
        namespace = write.name if write.resource == "namespaces" else write.namespace
        return namespace in ("", self._namespace)

    def _on_event(self, kind: Kind, change: str, found: Json) -> None:
        metadata = found["metadata"]
        asked_for = {
            (kind.plural, metadata[field]) for field in ("name", "generateName") if field in metadata
        }
        made_by_subject = change == "ADDED" and not asked_for.isdisjoint(self._written_by_subject)
        if made_by_subject or self.owns(kind, found):
            self._our_uids.add(metadata["uid"])
            self.present[metadata["uid"]] = kind, found
            if change == "DELETED":
                del self.present[metadata["uid"]]
            self._stage.history.record(Revision(self.key(kind, metadata["name"]), found, change == "DELETED"))
