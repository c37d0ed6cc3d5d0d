"""The harness's own client, which passes the same fence as a subject."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import urllib3

from lastrites.environment.existing.fence import LedgerFence
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import Connection
from lastrites.proxy.fence import Attempt, Fenced


class FencedApi(Api):
    def __init__(self, connection: Connection, fence: LedgerFence) -> None:
        super().__init__(connection)
        self._fence = fence

    def _send_once(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], stream: bool
    ) -> urllib3.BaseHTTPResponse:
        send = super()._send_once
        if method == "GET":
            return send(method, url, body, headers, stream)
        attempt = Attempt(method, url, body, headers.get("Content-Type", "application/json"), self._agent)
        try:
            return self._fence.carry(
                attempt, lambda each: send(method, each.url, each.body, headers, stream), by_harness=True
            )
        except Fenced as refusal:
            raise Refused(f"{method} {urlsplit(url).path}", 403, str(refusal)) from None
