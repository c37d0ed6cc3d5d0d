"""HTTP/1, where each request is a call. Of a request only its method and its path are recorded."""

import re
from contextlib import closing, suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from lastrites.history.entries import Effect
from lastrites.history.redaction import MASK
from lastrites.proxy.outside.link import PIECE, Destination, Link
from lastrites.proxy.outside.passage import INJECTED

_LONGEST_HEAD, _LONGEST_PATH = 2**20, 200
_REQUEST = re.compile(rb"[A-Z]{3,12} (?:/|https?://)\S*(?: HTTP/1\.[01]\r?\n|$)")
_WEB_SOCKET = re.compile(rb"\nupgrade: *websocket", re.IGNORECASE)
_OFFERS_HTTP2 = (b"upgrade", b"http2-settings")
# AWS and its like POST everything to one path, and name the operation in a header or a form.
_ACTION = re.compile(rb"(?:^|[?&])Action=([A-Z]\w{2,60})(?:&|$)")
_READS = re.compile(r"GET|HEAD|OPTIONS|PROPFIND|(?:Get|List|Describe|Head|BatchGet|AssumeRole)(?:[A-Z]\w*)?")
# Some services take a key in the path.
_LIKE_A_KEY = re.compile(r"(?=[^/]*[a-z])(?=[^/]*[A-Z])[^/]{20,}|[0-9a-fA-F]{32,}")


def is_spoken(opening: bytes) -> bool:
    return bool(_REQUEST.match(opening)) and not _WEB_SOCKET.search(opening)


async def carry(link: Link, destination: Destination) -> None:
    caller = _Peer(link, h11.SERVER)
    with suppress(h11.ProtocolError):
        while isinstance(request := await caller.next(), h11.Request):
            if caller.state.they_are_waiting_for_100_continue:
                await caller.send(h11.InformationalResponse(status_code=100, headers=[]))
            pieces = []
            while isinstance(piece := await caller.next(), h11.Data):
                pieces.append(piece.data)
            await _call(caller, request, b"".join(pieces), destination)
            if caller.state.our_state is not h11.DONE:
                return
            caller.state.start_next_cycle()


def described(request: h11.Request, body: bytes) -> tuple[str, Effect, str]:
    """Its method or operation, what that may do, and its path."""
    target = dict(request.headers).get(b"x-amz-target", b"").rpartition(b".")[2]
    action = _ACTION.search(request.target) or _ACTION.search(body[:PIECE])
    is_named = request.method in (b"GET", b"POST") and (target.isalnum() or action)
    method = ((action[1] if action else target) if is_named else request.method).decode()
    path = urlsplit(request.target.decode("latin-1")).path[:_LONGEST_PATH]
    return method, "read" if _READS.fullmatch(method) else "write", _LIKE_A_KEY.sub(MASK, path)


class _Peer:
    def __init__(self, link: Link, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self._link, self.state = link, h11.Connection(role, _LONGEST_HEAD)

    async def next(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(await self._link.receive())
        return event

    async def send(self, *events: h11.Event) -> None:
        await self._link.send(b"".join(self.state.send(each) or b"" for each in events))


async def _call(caller: _Peer, request: h11.Request, body: bytes, destination: Destination) -> None:
    """Where it sends no answer, the connection is cut."""
    if not destination.fake:
        return destination.refuse(*described(request, body), request.target + body[:PIECE])
    passage = destination.passage(*described(request, body))
    if not await passage.goes_on():
        return await _say_it_is_down(caller)
    try:
        link = await destination.connect()
    except OSError:
        return passage.fail(f"nothing listens on port {destination.fake}")
    with closing(link):
        fake = _Peer(link, h11.CLIENT)
        try:
            await fake.send(_for_the_fake(request, destination), h11.Data(body), h11.EndOfMessage())
            while not isinstance(reply := await fake.next(), h11.Response):
                pass
        except (OSError, h11.ProtocolError):
            return passage.fail(f"the server on port {destination.fake} gave no answer in plain HTTP")
        if await passage.replies(reply.status_code):
            headers = reply.headers.raw_items()
            await caller.send(
                h11.Response(status_code=reply.status_code, reason=reply.reason, headers=headers)
            )
            while isinstance(piece := await fake.next(), h11.Data):
                await caller.send(piece)
            await caller.send(h11.EndOfMessage())
    return None


def _for_the_fake(request: h11.Request, destination: Destination) -> h11.Request:
    headers = [each for each in request.headers.raw_items() if each[0].lower() not in _OFFERS_HTTP2]
    if b"host" not in dict(request.headers):  # HTTP/1.0 needs none
        headers.append((b"Host", destination.host.encode()))
    return h11.Request(method=request.method, target=request.target, headers=headers)


async def _say_it_is_down(caller: _Peer) -> None:
    status = HTTPStatus.SERVICE_UNAVAILABLE
    await caller.send(
        h11.Response(status_code=status, reason=INJECTED, headers=[("Content-Length", "0")]),
        h11.EndOfMessage(),
    )
