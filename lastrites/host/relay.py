"""Carries TCP connections from a listening socket to wherever a function connects them."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress

Connect = Callable[[], socket.socket]


class Relays:
    """They share one thread."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)  # killed programs drop connections
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="relays", daemon=True)
        self._thread.start()

    def add(self, listener: socket.socket, connect: Connect) -> None:
        asyncio.run_coroutine_threadsafe(self._serve(listener, connect), self._loop)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(5)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    async def _serve(self, listener: socket.socket, connect: Connect) -> None:
        async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError):
                far_reader, far_writer = await asyncio.open_connection(sock=await asyncio.to_thread(connect))
                with closing(far_writer):
                    await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

        with closing(await asyncio.start_server(carry, sock=listener)):
            await self._closing.wait()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    sink.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while piece := await source.read(2**16):
        sink.write(piece)
        await sink.drain()
    sink.write_eof()
