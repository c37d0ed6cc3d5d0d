"""Carries connections from a listening socket to wherever a function connects them."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

Connect = Callable[[], socket.socket]
Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Relays:
    """They share one thread."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)  # killed programs drop connections
        self._closing = asyncio.Event()
        self._servers: list[asyncio.Server] = []
        self._thread = threading.Thread(target=self._run, name="relays", daemon=True)
        self._thread.start()

    def add(self, listener: socket.socket, connect: Connect) -> None:
        async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            await carry(reader, writer, await asyncio.to_thread(connect))

        self.serve(listener, relay)

    def serve(self, listener: socket.socket, handler: Handler) -> None:
        async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError):
                await handler(reader, writer)

        starting = asyncio.start_server(handle, sock=listener, backlog=512)
        self._servers.append(asyncio.run_coroutine_threadsafe(starting, self._loop).result())

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(5)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            for server in self._servers:
                server.close()


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, far: socket.socket) -> None:
    """Both ways, until both sides have finished."""
    far_reader, far_writer = await asyncio.open_connection(sock=far)
    with closing(far_writer):
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    if (connection := sink.get_extra_info("socket")).family != socket.AF_UNIX:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while piece := await source.read(2**16):
        sink.write(piece)
        await sink.drain()
    sink.write_eof()
