"""Forwards each request with the cluster's credentials, records the writes and springs the traps."""

import asyncio
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import aiohttp
from aiohttp import web
from yarl import URL

from lastrites.history.entries import Write
from lastrites.history.traps import Trap
from lastrites.host.files import write_private
from lastrites.host.keys import Authority, new_token
from lastrites.host.server import Server, bearer_token
from lastrites.kube.connection import Connection, kubeconfig_text
from lastrites.proxy.requests import Request, answer, parse

# Compression is dropped too, so that the bodies of refusals can be read.
_NOT_FORWARDED = frozenset(
    ("accept-encoding", "authorization", "connection", "content-length", "host", "transfer-encoding")
)
INJECTED = "lastrites injected this failure"


class Observer(Protocol):
    """The scenario that is running."""

    def intercept(self, write: Write) -> Trap | None:
        """Called before a write is forwarded. Must not block."""

    def needs_preparing(self, write: Write) -> bool: ...

    def prepare(self, write: Write) -> None:
        """Called in a thread before a write is forwarded, if `needs_preparing` says so."""

    def record(self, write: Write) -> None: ...

    def intercept_event(self, watch: Write) -> Trap | None:
        """Called before each piece of a watch is passed on."""


class Proxy:
    def __init__(self, place: str, upstream: Connection, authority: Authority, folder: Path) -> None:
        self.observer: Observer | None = None
        self.fence: Callable[[Write], bool] | None = None  # true of a write that must not be forwarded
        self._place, self._upstream, self._authority, self._folder = place, upstream, authority, folder
        self._actors: dict[str, str] = {}
        self._watches: Counter[tuple[str, str]] = Counter()
        self._session: aiohttp.ClientSession | None = None
        self._server = Server("the proxy", self._handle, authority.server_context(), self._close_session)

    def kubeconfig_text(self, actor: str) -> str:
        """Credentials for the proxy. Whatever is written with them is recorded under this name."""
        token = next((token for token, name in self._actors.items() if name == actor), None) or new_token()
        self._actors[token] = actor
        return kubeconfig_text(self._server.url, self._authority.bundle, token)

    def kubeconfig(self, actor: str) -> Path:
        name = "".join(each if each.isalnum() else "-" for each in actor)
        return write_private(self._folder / f"{name}.kubeconfig", self.kubeconfig_text(actor))

    def watched_by(self, actor: str) -> set[str]:
        """The resources on which this actor has a watch open."""
        return {
            resource for (name, resource), count in self._watches.copy().items() if name == actor and count
        }

    def check(self) -> None:
        self._server.check()

    def close(self) -> None:
        self._server.close()

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        actor = self._actors.get(bearer_token(incoming))
        if actor is None:
            return _status(401, "Unauthorized", "the proxy needs this run's credentials")
        body = await incoming.content.read()
        request, observer = parse(incoming.method, incoming.raw_path), self.observer
        write = request.as_write(self._place, actor, body) if request and request.is_write else None
        if write and self.fence and self.fence(write):
            return _status(403, "Forbidden", "lastrites keeps the subject out of other people's namespaces")
        try:
            if write and observer:
                # A subject that dies now cancels this handler, but its write must still be recorded.
                return await asyncio.shield(self._write(incoming, body, write, observer))
            return await self._relay(incoming, body, actor, request)
        except aiohttp.ClientError as error:
            return _status(502, "ServiceUnavailable", f"the API server did not answer: {error}")

    async def _write(
        self, incoming: web.BaseRequest, body: bytes, write: Write, observer: Observer
    ) -> web.Response:
        if observer.needs_preparing(write):
            await asyncio.to_thread(observer.prepare, write)
        trap = observer.intercept(write)
        write.fault = trap.action if trap else ""
        if trap and not await trap.lets_through():
            write.code, write.message = 500, INJECTED
            observer.record(write)
            return _status(500, "InternalError", INJECTED)
        async with await self._forward(incoming, body) as reply:
            content = await reply.read()
        observer.record(answer(write, reply.status, content))
        if trap and trap.action == "crash":
            await asyncio.to_thread(trap.crash, write.actor)
        if trap and trap.action in ("lose-reply", "crash"):
            return _status(500, "InternalError", INJECTED)
        return web.Response(status=reply.status, body=content, headers=_passed_on(reply))

    async def _relay(
        self, incoming: web.BaseRequest, body: bytes, actor: str, request: Request | None
    ) -> web.StreamResponse:
        async with await self._forward(incoming, body) as reply:
            if not (request and request.verb == "watch" and reply.status == 200):
                return web.Response(status=reply.status, body=await reply.read(), headers=_passed_on(reply))
            outgoing = web.StreamResponse(headers=_passed_on(reply))
            await outgoing.prepare(incoming)
            watch = request.as_write(self._place, actor, b"")
            self._watches[actor, request.resource] += 1
            try:
                async for piece in reply.content.iter_any():
                    if self.observer and (trap := self.observer.intercept_event(watch)):
                        await trap.lets_through()
                    await outgoing.write(piece)
            except aiohttp.ClientError:
                pass  # the subject sees its watch end, as it would without the proxy
            finally:
                self._watches[actor, request.resource] -= 1
            return outgoing

    async def _forward(self, incoming: web.BaseRequest, body: bytes) -> aiohttp.ClientResponse:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._upstream.tls, limit=0),
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
        )
        return await self._session.request(
            incoming.method,
            URL(self._upstream.server + incoming.raw_path, encoded=True),
            data=body or None,
            headers=[*_passed_on(incoming), *self._upstream.headers().items()],
            server_hostname=self._upstream.server_name,
            allow_redirects=False,
        )

    async def _close_session(self) -> None:
        if self._session:
            await self._session.close()


def _passed_on(message: web.BaseRequest | aiohttp.ClientResponse) -> list[tuple[str, str]]:
    return [(name, value) for name, value in message.headers.items() if name.lower() not in _NOT_FORWARDED]


def _status(code: int, reason: str, message: str) -> web.Response:
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code}
    return web.json_response({**status, "reason": reason, "message": message}, status=code)
