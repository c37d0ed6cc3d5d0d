"""A list followed by a watch, which delivers every revision or says that it could not."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator

import urllib3

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.kube.api import Api, Refused, Unreachable
from lastrites.kube.kinds import Json, Kind

OnEvent = Callable[[str, Json], None]  # LISTED, ADDED, MODIFIED or DELETED, and the object

_RECONNECT_SECONDS = 10.0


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
        existing, self._position = self.snapshot()
        for each in existing:
            on_event("LISTED", each)
        threading.Thread(target=self._follow, name=f"watch {kind.plural}", daemon=True).start()

    def snapshot(self) -> tuple[list[Json], str]:
        return self._api.snapshot(self._kind, self._namespace, **self._selectors)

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
                for event in self._events():
                    self._deliver(event)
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
        if event["type"] != "BOOKMARK" and not self._closed.is_set():
            self._on_event(event["type"], found)
        self._position = found["metadata"]["resourceVersion"]
