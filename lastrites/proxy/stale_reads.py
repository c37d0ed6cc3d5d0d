"""What an informer meets when an API server lags, or when its watch has been away for too long."""

import json
from dataclasses import dataclass
from typing import Protocol

from aiohttp import web

from lastrites.kube.kinds import Json


class StaleReads(Protocol):
    """Applies to one actor's reads of one resource."""

    def redirect(self, verb: str, incoming: web.BaseRequest) -> web.BaseRequest | web.Response:
        """The request to forward in its place, or else its answer."""


@dataclass
class Rewind:
    """A list that accepts any revision gets an earlier one, which the API server itself serves.

    A list with no resourceVersion, and a streaming list, are consistent, so they see the present.
    """

    resource_version: str
    listed: bool = False
    _asked_to_stream: bool = False

    @property
    def needs(self) -> str:
        """What a real cluster must be like for this client to see the past."""
        lagging = "several API servers, of which one lags"
        if self._asked_to_stream:
            return f"{lagging} and serves no streaming lists, as by default before 1.32 and in 1.33"
        return f"{lagging}, on any version of Kubernetes: this client asks for no streaming list"

    def redirect(self, verb: str, incoming: web.BaseRequest) -> web.BaseRequest | web.Response:
        query = incoming.query
        self._asked_to_stream |= query.get("sendInitialEvents") == "true"
        oldest = query.get("resourceVersion", "")
        if verb != "list" or not oldest.isdecimal() or int(oldest) > int(self.resource_version):
            return incoming
        # With a limit and no word on how to match it, a version other than 0 is asked for exactly.
        match = query.get("resourceVersionMatch", "Exact" if int(oldest) and "limit" in query else "")
        if match == "Exact" or query.get("continue"):
            return incoming
        self.listed = True
        past = {"resourceVersion": self.resource_version, "resourceVersionMatch": "Exact"}
        return incoming.clone(rel_url=incoming.rel_url.update_query(past))


@dataclass
class Expiry:
    """No watch can go on from before this revision, so its client must list again."""

    resource_version: int
    watching_again: bool = False

    def redirect(self, verb: str, incoming: web.BaseRequest) -> web.BaseRequest | web.Response:
        since, streams_a_list = (
            incoming.query.get("resourceVersion", ""),
            "sendInitialEvents" in incoming.query,
        )
        if verb != "watch":
            return incoming
        if since.isdecimal() and 0 < int(since) < self.resource_version and not streams_a_list:
            gone = _failure(410, "Expired", f"too old resource version: {since} ({self.resource_version})")
            event = json.dumps({"type": "ERROR", "object": gone})
            return web.Response(text=f"{event}\n", content_type="application/json")
        self.watching_again = True
        return incoming


def _failure(code: int, reason: str, message: str) -> Json:
    status = {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code}
    return {**status, "reason": reason, "message": message}
