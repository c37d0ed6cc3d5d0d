"""An HTTP server on loopback, in a thread of its own, for the proxy and the fakes."""

import asyncio
import logging
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable

from aiohttp import web

from lastrites.errors import LastritesError

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

# Killed controllers drop their connections all the time, and aiohttp would log each one.
_SILENT = logging.Logger("lastrites.server", logging.CRITICAL + 1)


class Server:
    def __init__(
        self,
        name: str,
        handler: Handler,
        tls: ssl.SSLContext | None = None,
        on_close: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._name, self._handler, self._on_close = name, handler, on_close
        self._failure: BaseException | None = None
        listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener, tls), name=name, daemon=True)
        self._thread.start()

    def check(self) -> None:
        if self._failure or not self._thread.is_alive():
            raise LastritesError(
                f"{self._name} died: {self._failure!r}" if self._failure else f"{self._name} died"
            )

    def close(self) -> None:
        if self._thread.is_alive():
            self.loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(5)

    def _run(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
                runner.run(self._serve(listener, tls))
        except Exception as error:
            self._failure = error

    async def _serve(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        self.loop.set_exception_handler(lambda loop, context: None)
        server = web.Server(self._handle, handler_cancellation=True, logger=_SILENT, access_log=None)
        listening = await self.loop.create_server(server, sock=listener, ssl=tls, backlog=512)
        await self._closing.wait()
        listening.close()
        for connection in server.connections:
            if connection.transport:
                connection.transport.abort()
        if self._on_close:
            await self._on_close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._handler(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            # A subject would see only a 500, and the scenario would blame the subject.
            self._failure = error
            raise


def bearer_token(request: web.BaseRequest) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")
