"""Hands a watch to its client as a stream or over a WebSocket. From the API server it is always a stream."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

from aiohttp import web

_HANDSHAKE = ("upgrade", "sec-websocket-")
_LENGTH_BYTES = 4  # before each event of a protobuf stream


def _wants_websocket(incoming: web.BaseRequest) -> bool:
    return incoming.headers.get("Upgrade", "").lower() == "websocket"


def as_stream(incoming: web.BaseRequest) -> web.BaseRequest:
    if not _wants_websocket(incoming):
        return incoming
    kept = (each for each in incoming.headers.items() if not each[0].lower().startswith(_HANDSHAKE))
    return incoming.clone(headers=list(kept))


async def deliver_whole(incoming: web.BaseRequest, response: web.Response) -> web.StreamResponse:
    """A watch that the proxy answers itself."""

    async def pieces() -> AsyncIterator[bytes]:
        yield (response.text or "").encode()

    return await deliver(incoming, response.headers, pieces()) if response.status == 200 else response


async def deliver(
    incoming: web.BaseRequest, headers: Mapping[str, str], pieces: AsyncIterator[bytes]
) -> web.StreamResponse:
    """Returns when either side has ended the watch."""
    if not _wants_websocket(incoming):
        stream = web.StreamResponse(headers=headers)
        await stream.prepare(incoming)
        async for piece in pieces:
            await stream.write(piece)
        return stream
    offered = (each.strip() for each in incoming.headers.get("Sec-WebSocket-Protocol", "").split(","))
    protocols = [each for each in offered if each and "bearer.authorization" not in each]
    socket = web.WebSocketResponse(protocols=protocols, compress=False)
    await socket.prepare(incoming)
    sending = asyncio.create_task(_send(socket, pieces, binary="protobuf" in headers.get("Content-Type", "")))
    try:
        async for _ in socket:  # which answers its pings
            pass
    finally:
        sending.cancel()
        with suppress(asyncio.CancelledError, ConnectionError):
            await sending
    return socket


async def _send(socket: web.WebSocketResponse, pieces: AsyncIterator[bytes], *, binary: bool) -> None:
    """One event in each message."""
    pending = bytearray()
    try:
        async for piece in pieces:
            pending += piece
            while binary and len(pending) >= (end := _LENGTH_BYTES + int.from_bytes(pending[:_LENGTH_BYTES])):
                await socket.send_bytes(bytes(pending[_LENGTH_BYTES:end]))
                del pending[:end]
            while not binary and (end := pending.find(b"\n") + 1):
                await socket.send_str(pending[:end].decode())
                del pending[:end]
    finally:
        await asyncio.shield(socket.close())
