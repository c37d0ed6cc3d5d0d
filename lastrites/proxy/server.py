"""Forwards each request to the API server, records the writes and applies the faults."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import aiohttp
from aiohttp import web

from lastrites.history.entries import Write
from lastrites.host.files import write_private
from lastrites.host.keys import Authority, new_token
from lastrites.host.server import Server, bearer_token
from lastrites.kube.connection import Connection, kubeconfig_text, token_connection
from lastrites.proxy.observer import Observer
from lastrites.proxy.requests import Request, answer, parse
from lastrites.proxy.stale_reads import StaleReads
from lastrites.proxy.upstream import Upstream, passed_on

INJECTED = "lastrites injected this failure"
FENCED = "lastrites keeps the subject out of other people's namespaces"
_JWT = re.compile(rb"eyJ[\w-]+\.[\w-]+\.[\w-]+")


class Caller(NamedTuple):
    actor: str  # the name under which its writes are recorded
    user: str = ""  # whose permissions it has; with none, an administrator's


def service_account_user(namespace: str, name: str) -> str:
    return f"system:serviceaccount:{namespace}:{name}"


class Proxy:
    def __init__(self, cluster: str, upstream: Connection, authority: Authority, folder: Path) -> None:
        self.observer: Observer | None = None
        self.fence: Callable[[Write], bool] | None = None  # true of a write that must not be forwarded
        self.stale_reads: dict[tuple[str, str], StaleReads] = {}  # by actor and resource
        self._cluster, self._upstream, self._authority = cluster, Upstream(upstream), authority
        self._folder = folder
        self._callers: dict[str, Caller] = {}  # by token
        self._watches: Counter[tuple[str, str]] = Counter()
        self._server = Server("the proxy", self._handle, authority.server_context(), self._upstream.close)
        self.url = self._server.url

    def admit(self, caller: Caller, token: str | None = None) -> str:
        """The token by which the proxy knows this caller."""
        known = (each for each, other in self._callers.copy().items() if other == caller)
        token = token or next(known, None) or new_token()
        self._callers[token] = caller
        return token

    def connection(self, actor: str) -> Connection:
        return token_connection(self.url, self._authority.bundle, self.admit(Caller(actor)))

    def kubeconfig_text(self, actor: str, user: str = "") -> str:
        return kubeconfig_text(self.url, self._authority.bundle, self.admit(Caller(actor, user)))

    def kubeconfig(self, actor: str, user: str = "") -> Path:
        name = "".join(each if each.isalnum() else "-" for each in actor)
        return write_private(self._folder / f"{name}.kubeconfig", self.kubeconfig_text(actor, user))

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
        caller = self._callers.get(bearer_token(incoming))
        if caller is None:
            return _status(401, "Unauthorized", "the proxy needs this run's credentials")
        body, request = await incoming.content.read(), parse(incoming.method, incoming.raw_path)
        try:
            if request and request.is_write:
                # A subject that dies now cancels this handler, but its write must still be recorded.
                write = request.as_write(self._cluster, caller.actor, body)
                return await asyncio.shield(self._write(incoming, body, caller, write))
            return await self._relay(incoming, body, caller, request)
        except aiohttp.ClientError as error:
            return _status(502, "ServiceUnavailable", f"the API server did not answer: {error}")

    async def _write(
        self, incoming: web.BaseRequest, body: bytes, caller: Caller, write: Write
    ) -> web.Response:
        observer = self.observer

        def record() -> None:
            if observer:
                observer.record(write)

        def refuse(code: int, reason: str, message: str) -> web.Response:
            write.code, write.message = code, message
            record()
            return _status(code, reason, message)

        if self.fence and self.fence(write):
            return refuse(403, "Forbidden", FENCED)
        if observer and observer.needs_preparing(write):
            await asyncio.to_thread(observer.prepare, write)
        fault = observer.intercept(write) if observer else None
        write.fault = fault.action if fault else ""
        if fault and not await fault.lets_through():
            return refuse(500, "InternalError", INJECTED)
        async with await self._upstream.forward(incoming, body, caller.user) as reply:
            content = await reply.read()
        answer(write, reply.status, content)
        record()
        if fault and fault.action == "crash":
            await asyncio.to_thread(fault.crash, write.actor)
        if fault and not await fault.lets_reply():
            return _status(500, "InternalError", INJECTED)
        return web.Response(status=reply.status, body=content, headers=passed_on(reply))

    async def _relay(
        self, incoming: web.BaseRequest, body: bytes, caller: Caller, request: Request | None
    ) -> web.StreamResponse:
        stale = request and self.stale_reads.get((caller.actor, request.resource))
        asked = stale.redirect(request.verb, incoming) if request and stale else incoming
        if isinstance(asked, web.Response):
            return asked
        async with await self._upstream.forward(asked, body, caller.user) as reply:
            if request and request.verb == "watch" and reply.status == 200:
                return await self._relay_watch(
                    incoming, reply, request.as_write(self._cluster, caller.actor, b"")
                )
            content = await reply.read()
        if request and request.subresource == "token" and reply.ok and (token := _JWT.search(content)):
            # The caller will come back with it, as that ServiceAccount.
            account = service_account_user(request.namespace, request.name)
            self.admit(Caller(caller.actor, account), token[0].decode())
        return web.Response(status=reply.status, body=content, headers=passed_on(reply))

    async def _relay_watch(
        self, incoming: web.BaseRequest, reply: aiohttp.ClientResponse, watch: Write
    ) -> web.StreamResponse:
        outgoing = web.StreamResponse(headers=passed_on(reply))
        await outgoing.prepare(incoming)
        self._watches[watch.actor, watch.resource] += 1
        try:
            async for piece in reply.content.iter_any():
                observer = self.observer
                if observer and (fault := observer.intercept(watch)) and not await fault.lets_through():
                    break  # its client watches again from where it was
                await outgoing.write(piece)
        except aiohttp.ClientError:
            pass  # the subject sees its watch end, as it would without the proxy
        finally:
            self._watches[watch.actor, watch.resource] -= 1
        return outgoing


def _status(code: int, reason: str, message: str) -> web.Response:
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code}
    return web.json_response({**status, "reason": reason, "message": message}, status=code)
