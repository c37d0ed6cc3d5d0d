"""A list followed by a watch, which delivers every revision or says that it could not."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import urllib3

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.kube.api import Api, Refused, Unreachable, tolerating
from lastrites.kube.kinds import CRD, Json, Kind
from lastrites.kube.replay import RECENT, missed_events

OnEvent = Callable[[str, Json], None]  # LISTED, ADDED, MODIFIED or DELETED, and the object

_RECONNECT_SECONDS = 10.0
_UNSERVED_SECONDS = 0.2  # between two looks for a kind whose CRD has gone
_EXPIRED = 410


class Watch:
    """When the constructor returns, every object that exists has been delivered."""

    def __init__(
        self, api: Api, kind: Kind, on_event: OnEvent, namespace: str = "", **selectors: str
    ) -> None:
        self._api, self._kind, self._on_event = api, kind, on_event
        self._namespace, self._selectors = namespace, selectors
        self._closed = threading.Event()
        self._failure: Exception | None = None
        self._response: urllib3.BaseHTTPResponse | None = None
        self._position, self._has_run = "", False
        existing, self._position = self.snapshot()
        self._present = {each["metadata"]["uid"]: each for each in existing}
        for each in existing:
            on_event("LISTED", each)
        threading.Thread(target=self._follow, name=f"watch {kind.plural}", daemon=True).start()

    @property
    def present(self) -> list[Json]:
        return list(self._present.values())

    def snapshot(self, *, whole: bool = True) -> tuple[list[Json], str]:
        try:
            return self._api.snapshot(self._kind, self._namespace, whole=whole, **self._selectors)
        except Refused as refusal:
            if refusal.code != 404 or not self._position:
                raise
        # Its CRD has lost this version, or has gone with all its objects.
        if self._switch_version():
            return self._api.snapshot(self._kind, self._namespace, whole=whole, **self._selectors)
        return [], ""

    def check(self) -> None:
        if self._failure:
            raise LastritesError(f"the history of {self._kind.plural} has a gap: {self._failure}")

    def close(self) -> None:
        self._closed.set()
        if self._response:
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                self._response.shutdown()

    def _follow(self) -> None:
        connected = time.monotonic()
        while not self._closed.is_set():
            self._response = None
            try:
                self._follow_once()
            except (Unreachable, urllib3.exceptions.HTTPError, OSError) as error:
                if not self._response and time.monotonic() - connected > timeouts.scaled(_RECONNECT_SECONDS):
                    self._failure = error
                    return
            except Exception as error:
                self._failure = error
                return
            if self._response:
                connected = time.monotonic()
            self._closed.wait(0.05)

    def _follow_once(self) -> None:
        """A change to a CRD ends the watches of its kind, and the API server forgets where they were.

        Only that is made up for. After any other expiry, nobody can tell for how long the watch was away.
        """
        try:
            for event in self._events():
                self._deliver(event)
            self._has_run = True
        except Refused as refusal:
            if not self._has_run or refusal.code not in (404, _EXPIRED):
                raise
            if not self._catch_up(refusal):
                self._closed.wait(_UNSERVED_SECONDS)

    def _catch_up(self, refusal: Refused) -> bool:
        """False while the kind is not served."""

        def list_at(version: int) -> list[Json]:
            exactly = {"resourceVersion": str(version), "resourceVersionMatch": "Exact"}
            return self._api.items(self._kind, self._namespace, **self._selectors, **exactly)

        present, crd = self.snapshot()[1], self._api.get(CRD, f"{self._kind.plural}.{self._kind.group}")
        if present and not crd:  # a built-in kind, unless its CRD has gone just now
            present = self.snapshot()[1]
        if present:
            if not crd or int(crd["metadata"]["resourceVersion"]) <= int(present) - RECENT:
                raise refusal
            with tolerating(404):
                for event in missed_events(list_at, int(self._position), int(present)):
                    self._deliver(event)
                self._position = present
        elif not crd:
            for each in self.present:  # they went with it, and their past cannot be listed
                self._tell("DELETED", each)
        return self._position == present

    def _switch_version(self) -> bool:
        with tolerating(404):
            for each in self._api.request("GET", f"/apis/{self._kind.group}").get("versions", []):
                other = replace(self._kind, api_version=each["groupVersion"])
                with tolerating(404):
                    self._api.request("GET", other.path(self._namespace), query={"limit": "1"})
                    self._kind = other
                    return True
        return False

    def _events(self) -> Iterator[Json]:
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": self._position}
        path = self._kind.path(self._namespace)
        response = self._response = self._api.send("GET", path, query=query | self._selectors, stream=True)
        with contextlib.closing(response):
            if self._closed.is_set():
                return
            pending = b""
            for chunk in response.stream(2**20):
                *lines, pending = (pending + chunk).split(b"\n")
                yield from map(json.loads, filter(None, lines))

    def _deliver(self, event: Json) -> None:
        found = event["object"]
        if event["type"] == "ERROR":
            raise Refused("a watch", found.get("code", 500), found.get("message", ""))
        if event["type"] != "BOOKMARK":
            self._tell(event["type"], found)
        self._position = found["metadata"]["resourceVersion"]

    def _tell(self, change: str, found: Json) -> None:
        self._present[found["metadata"]["uid"]] = found
        if change == "DELETED":
            del self._present[found["metadata"]["uid"]]
        if not self._closed.is_set():
            self._on_event(change, found)
