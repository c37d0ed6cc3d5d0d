"""The one scenario that is running. Proxies and processes outlast it, and look here for where to record."""

from typing import Protocol

from lastrites.history.entries import Entry, Write
from lastrites.history.history import History
from lastrites.proxy.faults import Fault, Faults


class Observer(Protocol):
    """The scenario's side of one proxy."""

    def needs_preparing(self, write: Write) -> bool: ...

    def prepare(self, write: Write) -> None:
        """Called in a thread before a write is forwarded, if `needs_preparing` says so."""

    def intercept(self, write: Write) -> Fault | None:
        """Called before a write, or a piece of a watch, is passed on. Must not block."""

    def record(self, entry: Entry) -> None: ...


class Scenario(Protocol):
    history: History
    faults: Faults

    def observer_of(self, proxy: object) -> Observer | None: ...


scenario: Scenario | None = None


def observer_of(proxy: object) -> Observer | None:
    running = scenario
    return running.observer_of(proxy) if running else None


def record(entry: Entry) -> None:
    if running := scenario:
        running.history.record(entry)
