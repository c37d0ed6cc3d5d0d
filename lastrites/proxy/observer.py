"""A scenario's side of a proxy. The proxy outlasts it, and has none between two scenarios."""

from typing import Protocol

from lastrites.history.entries import Entry, Write
from lastrites.proxy.faults import Fault, Target


class Observer(Protocol):
    def needs_preparing(self, write: Write) -> bool: ...

    def prepare(self, write: Write) -> None:
        """Called in a thread before a write is forwarded, if `needs_preparing` says so."""

    def intercept(self, target: Target) -> Fault | None:
        """Called before a write, a piece of a watch or a call is passed on. Must not block."""

    def record(self, entry: Entry) -> None: ...
