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
    """The lists that fill a cache show an earlier revision. The API server itself serves it."""

    resource_version: str
    listed: bool = False
    _watching: bool = False

    def redirect(self, verb: str, incoming: web.BaseRequest) -> web.BaseRequest | web.Response:
        query = incoming.query
        if verb == "watch" and query.get("sendInitialEvents") == "true":
            refusal = _failure(422, "Invalid", "lastrites serves no streaming list of this resource for now")
            return web.json_response(refusal, status=422)  # a client then falls back to a plain list
        self._watching |= verb == "watch"
        # A later list that asks for the present is how a careful controller checks its cache.
        fills_a_cache = query.get("resourceVersion") == "0" or not self._watching
        if verb != "list" or not fills_a_cache or query.get("continue"):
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
