"""A connection from a Pod: what is spoken on it, and whether under TLS."""

import asyncio
import socket
import ssl
import tempfile
from contextlib import ExitStack, closing
from functools import lru_cache

from lastrites.host.keys import Authority
from lastrites.proxy.outside import http, opaque
from lastrites.proxy.outside.link import Destination, Link

_TLS_HANDSHAKE = b"\x16\x03"
_PATIENCE = 1  # with a caller that waits for a server to speak first, where there is no server
UNTRUSTED = "the caller broke off the handshake, as one does that has its own list of CAs"


async def serve(caller: Link, destination: Destination, authority: Authority | None) -> None:
    """With no authority, TLS is the fake's own business."""
    transport = caller.writer.transport
    assert isinstance(transport, asyncio.Transport)
    transport.pause_reading()  # before anything is read, as a handshake must stay in the socket
    transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with ExitStack() as opened:
        try:
            fake = opened.enter_context(closing(await destination.connect())) if destination.fake else None
        except OSError:
            return destination.fail(opaque.METHOD, f"nothing listens on port {destination.fake}")
        greeting = asyncio.ensure_future(fake.receive() if fake else asyncio.sleep(_PATIENCE, b""))
        opened.callback(greeting.cancel)
        opening = await _unless(greeting, asyncio.ensure_future(_peek(transport)))
        if opening == b"":
            return None if fake else destination.refuse(opaque.METHOD, "read")  # it only tried the port
        if opening and opening.startswith(_TLS_HANDSHAKE) and authority:
            try:
                await caller.writer.start_tls(_context(authority, destination.host))
            except (OSError, ValueError):
                return destination.fail("TLS", UNTRUSTED) if fake else destination.refuse("TLS", "unknown")
        else:
            transport.resume_reading()
        caller.unread = await _unless(greeting, asyncio.ensure_future(caller.receive())) or b""
        if http.is_spoken(caller.unread):
            opened.close()  # each request gets a connection of its own
            return await http.carry(caller, destination)
        if not fake:
            return destination.refuse(opaque.METHOD, "unknown", sent=caller.unread)
        fake.unread = await _if_done(greeting) or b""
        return await opaque.carry(caller, fake, destination)


async def _unless(greeting: asyncio.Future[bytes], opening: asyncio.Future[bytes]) -> bytes | None:
    """What the caller says, unless the server speaks first."""
    await asyncio.wait([greeting, opening], return_when=asyncio.FIRST_COMPLETED)
    return await _if_done(opening)


async def _if_done(reading: asyncio.Future[bytes]) -> bytes | None:
    reading.cancel()
    await asyncio.wait([reading])
    return None if reading.cancelled() else reading.result()


async def _peek(transport: asyncio.Transport) -> bytes:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    with transport.get_extra_info("socket").dup() as twin:
        loop.add_reader(twin, is_readable.set)
        try:
            await is_readable.wait()
        finally:
            loop.remove_reader(twin)
        return bytes(twin.recv(len(_TLS_HANDSHAKE), socket.MSG_PEEK))


@lru_cache(maxsize=256)
def _context(authority: Authority, host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1", "h2"])  # the second only for gRPC, which offers nothing else
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(b"".join(authority.certify(host)))
        context.load_cert_chain(file.name)
    return context
