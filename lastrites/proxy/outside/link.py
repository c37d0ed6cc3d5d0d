"""One end of a connection, and what the readers of its protocols need to know of the other."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from lastrites.history.entries import Call, Effect, Key
from lastrites.history.history import History
from lastrites.names import OUTSIDE
from lastrites.proxy.faults import Faults
from lastrites.proxy.outside.passage import Passage

PIECE = 2**16


@dataclass
class Link:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    unread: bytes = b""  # what was taken to tell the protocol

    async def receive(self) -> bytes:
        piece, self.unread = self.unread, b""
        return piece or await self.reader.read(PIECE)

    async def send(self, piece: bytes) -> None:
        self.writer.write(piece)
        await self.writer.drain()

    def close(self) -> None:
        self.writer.close()


@dataclass(frozen=True)
class Destination:
    """Where the Pod has called, and the scenario in which it has."""

    host: str
    port: int
    fake: int | None  # the port on this machine's loopback that serves it
    history: History
    faults: Faults
    names_an_object: Callable[[str], bool]

    async def connect(self) -> Link:
        return Link(*await asyncio.open_connection("127.0.0.1", self.fake))

    def passage(self, method: str, effect: Effect, path: str = "") -> Passage:
        return Passage(self._call(method, effect, path), self.history, self.faults)

    def refuse(self, method: str, effect: Effect, path: str = "", sent: bytes = b"") -> None:
        call = self._call(method, effect, path)
        call.phase, call.names_an_object = "refused", self.names_an_object(sent.decode("latin-1"))
        self.history.record(call)

    def fail(self, method: str, reason: str) -> None:
        """A connection that has come to no call."""
        call = self._call(method, "unknown", "")
        call.phase, call.detail = "failed", reason
        self.history.record(call)

    def _call(self, method: str, effect: Effect, path: str) -> Call:
        server = Key(OUTSIDE, "", "server", "", f"{self.host}:{self.port}")
        return Call(OUTSIDE, method, server, detail=path, effect=effect)
