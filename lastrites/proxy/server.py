"""Forwards each request to the API server, records the writes and applies the faults."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from lastrites.errors import LastritesError
from lastrites.history.entries import Write
from lastrites.host.files import write_private
from lastrites.host.keys import Authority
from lastrites.host.server import Server
from lastrites.kube.api import Api
from lastrites.kube.connection import Connection, kubeconfig_text, token_connection
from lastrites.proxy import watches
from lastrites.proxy.callers import Caller, Callers, Denied, service_account_user
from lastrites.proxy.fence import FENCED, Attempt, Fence, Fenced
from lastrites.proxy.observer import Observer
from lastrites.proxy.requests import Request, answer, parse
from lastrites.proxy.stale_reads import StaleReads
from lastrites.proxy.upstream import Upstream, passed_on

__all__ = ["FENCED", "INJECTED", "Caller", "Proxy", "service_account_user"]

INJECTED = "lastrites injected this failure"
_JWT = re.compile(rb"eyJ[\w-]+\.[\w-]+\.[\w-]+")
_STREAMS = ("/exec", "/attach", "/portforward")
_MOST_FENCED_AT_ONCE = 64  # a write can wait for a webhook that itself writes


class _Reply(NamedTuple):
    status: int
    data: bytes
    headers: list[tuple[str, str]]
    fenced: bool = False

    def response(self) -> web.Response:
        return web.Response(status=self.status, body=self.data, headers=self.headers)


class Proxy:
    def __init__(self, cluster: str, upstream: Connection, authority: Authority, folder: Path) -> None:
        self.observer: Observer | None = None
        self.fence: Fence | None = None
        self.stale_reads: dict[tuple[str, str], StaleReads] = {}  # by actor and resource
        self._cluster, self._upstream, self._authority = cluster, Upstream(upstream), authority
        self._folder, self._api = folder, Api(upstream)
        self._callers = Callers(self._api)
        self._fencing = ThreadPoolExecutor(_MOST_FENCED_AT_ONCE, "fence")
        self._watches: Counter[tuple[str, str, str]] = Counter()  # by actor, resource and namespace
        self._server = Server("the proxy", self._handle, authority.server_context(), self._upstream.close)
        self.url = self._server.url

    def admit(self, caller: Caller, token: str | None = None) -> str:
        return self._callers.admit(caller, token)

    def connection(self, actor: str) -> Connection:
        return token_connection(self.url, self._authority.bundle, self.admit(Caller(actor)))

    def kubeconfig_text(self, actor: str, user: str = "") -> str:
        return kubeconfig_text(self.url, self._authority.bundle, self.admit(Caller(actor, user)))

    def kubeconfig(self, actor: str, user: str = "") -> Path:
        name = "".join(each if each.isalnum() else "-" for each in actor)
        return write_private(self._folder / f"{name}.kubeconfig", self.kubeconfig_text(actor, user))

    def watched_by(self, actor: str) -> set[str]:
        """The resources on which this actor has a watch open."""
        return {resource for name, resource, _ in +self._watches.copy() if name == actor}

    def namespaces_watched(self, actor: str, resource: str) -> set[str]:
        """Those in which it has a watch open on this resource. The empty name stands for all."""
        return {each[2] for each in +self._watches.copy() if each[:2] == (actor, resource)}

    def check(self) -> None:
        self._server.check()

    def close(self) -> None:
        self._server.close()
        self._fencing.shutdown(wait=False, cancel_futures=True)
        self._api.close()

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        try:
            caller = await self._callers.identify(incoming)
            body = await incoming.content.read()
            request = parse(incoming.method, incoming.raw_path, body)
            if request and request.is_write:
                # A subject that dies now cancels this handler, but its write must still be recorded.
                write = request.as_write(self._cluster, caller.actor, body)
                return await asyncio.shield(self._write(incoming, body, caller, write))
            return await self._relay(incoming, body, caller, request)
        except Denied as denial:
            return _status(denial.code, denial.reason, str(denial)).response()
        except (aiohttp.ClientError, LastritesError) as error:
            return _status(502, "ServiceUnavailable", f"the API server did not answer: {error}").response()

    async def _write(
        self, incoming: web.BaseRequest, body: bytes, caller: Caller, write: Write
    ) -> web.Response:
        observer = self.observer
        if observer and observer.needs_preparing(write):
            await asyncio.to_thread(observer.prepare, write)
        fault = observer.intercept(write) if observer else None
        write.fault = fault.action if fault else ""
        passes = not fault or await fault.lets_through()
        reply = (
            await self._send(incoming, body, caller) if passes else _status(500, "InternalError", INJECTED)
        )
        write.fault = "fence" if reply.fenced else write.fault
        answer(write, reply.status, reply.data)
        if observer:
            observer.record(write)
        if fault and passes:
            if fault.action == "crash":
                await asyncio.to_thread(fault.crash, write.actor)
            if not await fault.lets_reply():
                reply = _status(500, "InternalError", INJECTED)
        return reply.response()

    async def _relay(
        self, incoming: web.BaseRequest, body: bytes, caller: Caller, request: Request | None
    ) -> web.StreamResponse:
        stale = request and self.stale_reads.get((caller.actor, request.resource))
        asked = stale.redirect(request.verb, incoming) if request and stale else incoming
        if request and request.verb == "watch":
            return await self._watch(incoming, asked, caller, request)
        if isinstance(asked, web.Response):
            return asked
        reply = await self._send(asked, body, caller)
        is_token = request and request.subresource == "token" and reply.status < 300
        if request and is_token and (token := _JWT.search(reply.data)):
            # The caller will come back with it, as that ServiceAccount.
            account = service_account_user(request.namespace, request.name)
            self.admit(Caller(caller.actor, account), token[0].decode())
        return reply.response()

    async def _send(self, incoming: web.BaseRequest, body: bytes, caller: Caller) -> _Reply:
        if not self.fence or incoming.method in ("GET", "HEAD"):
            return await self._forward(incoming, body, caller)
        loop = asyncio.get_running_loop()

        async def forward(attempt: Attempt) -> _Reply:
            headers = CIMultiDict(incoming.headers)
            headers.update({"Content-Type": attempt.content_type} if attempt.content_type else {})
            headers["User-Agent"] = attempt.agent
            headers.update({"Accept": attempt.accept} if attempt.accept else {})
            changed = incoming.clone(rel_url=URL(attempt.url, encoded=True), headers=headers)
            return await self._forward(changed, attempt.body, caller)

        def send(attempt: Attempt) -> _Reply:
            return asyncio.run_coroutine_threadsafe(forward(attempt), loop).result()

        content_type, agent = (incoming.headers.get(each, "") for each in ("Content-Type", "User-Agent"))
        attempt = Attempt(incoming.method, incoming.raw_path, body, content_type, agent or caller.actor)
        try:
            return await loop.run_in_executor(self._fencing, self.fence.carry, attempt, send)
        except Fenced as refusal:
            return _status(403, "Forbidden", str(refusal))._replace(fenced=True)

    async def _forward(self, incoming: web.BaseRequest, body: bytes, caller: Caller) -> _Reply:
        if "Upgrade" in incoming.headers and incoming.path.endswith(_STREAMS):
            return _status(400, "BadRequest", "lastrites carries no exec, attach or port-forward to a Pod")
        async with await self._upstream.forward(incoming, body, caller.user) as reply:
            return _Reply(reply.status, await reply.read(), passed_on(reply))

    async def _watch(
        self, incoming: web.BaseRequest, asked: web.BaseRequest | web.Response, caller: Caller, what: Request
    ) -> web.StreamResponse:
        if isinstance(asked, web.Response):
            return await watches.deliver_whole(incoming, asked)
        watch = what.as_write(self._cluster, caller.actor, b"")
        async with await self._upstream.forward(watches.as_stream(asked), b"", caller.user) as reply:
            if reply.status != 200:
                return _Reply(reply.status, await reply.read(), passed_on(reply)).response()
            self._watches[watch.actor, watch.resource, watch.namespace] += 1
            try:
                return await watches.deliver(
                    incoming, CIMultiDict(passed_on(reply)), self._pieces(reply, watch)
                )
            finally:
                self._watches[watch.actor, watch.resource, watch.namespace] -= 1

    async def _pieces(self, reply: aiohttp.ClientResponse, watch: Write) -> AsyncIterator[bytes]:
        with suppress(aiohttp.ClientError):  # the subject sees its watch end, as it would without the proxy
            async for piece in reply.content.iter_any():
                observer = self.observer
                if observer and (fault := observer.intercept(watch)) and not await fault.lets_through():
                    return  # its client watches again from where it was
                yield piece


def _status(code: int, reason: str, message: str) -> _Reply:
    status = {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code}
    body = json.dumps({**status, "reason": reason, "message": message}).encode()
    return _Reply(code, body, [("Content-Type", "application/json")])
