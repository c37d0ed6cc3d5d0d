"""Keeps a scenario's history up to date with what exists outside.

It is read after calls that may write, and now and then in any case. A reading serves all the calls before it.
"""

import threading
import time
from collections.abc import Callable

from lastrites.deploy.outside.things import Change, Things
from lastrites.errors import LastritesError
from lastrites.facts.outside import calls
from lastrites.history.entries import Entry
from lastrites.history.history import History

_IDLE_SECONDS = 0.5
_REST = 4  # times as long as a reading took, so that a long inventory does not slow each call


class Inventory:
    """A change that comes `delay` seconds after the last call is none of the subject's doing."""

    def __init__(
        self,
        read: Callable[[], list[str]],
        history: History,
        was_left: Callable[[str], bool],
        delay: float | None,
    ) -> None:
        self._read, self._history, self._delay = read, history, delay
        self._read_at, self.things = history.seconds, Things(history, read(), was_left)
        self._failure: LastritesError | None = None
        self._has_interrupted = False
        self._called_at: float | None = None
        self._reading, self._is_stale, self._closing = threading.Lock(), threading.Event(), threading.Event()
        if delay is None:  # no call is seen, so only now can a change be told to come by itself
            self._refuse_unprompted(self.things.update(read()))
            self.check()
        history.listeners.append(self._hear)
        self._thread = threading.Thread(target=self._follow, name="inventory", daemon=True)
        self._thread.start()

    def catch_up(self) -> None:
        """Return once the history has all that was outside when this was called."""
        self._update()
        self.check()

    def catch_up_with_calls(self) -> None:
        """The same, as far as the calls so far have changed anything at once. It raises nothing."""
        self._update(only_if_stale=True)

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def interrupt(self) -> None:
        """The same for a wait, but only once, as the operator must still finish its finalizers."""
        if self._failure and not self._has_interrupted:
            self._has_interrupted = True
            self.check()

    def close(self) -> None:
        self._closing.set()
        self._is_stale.set()
        self._thread.join()

    def _hear(self, entry: Entry) -> None:
        for call in calls([entry]):
            if call.phase != "refused":
                self._called_at = call.seconds
                if call.may_write:
                    self._is_stale.set()

    def _follow(self) -> None:
        took = 0.0
        while not (self._closing.wait(_REST * took) or self._failure):
            self._is_stale.wait(_IDLE_SECONDS)
            began = time.monotonic()
            if not self._closing.is_set():
                self._update()
            took = time.monotonic() - began

    def _update(self, *, only_if_stale: bool = False) -> None:
        with self._reading:
            if self._failure or (only_if_stale and not self._is_stale.is_set()):
                return
            self._is_stale.clear()
            before, self._read_at = self._read_at, self._history.seconds
            try:
                changes = self.things.update(self._read())
            except LastritesError as failure:
                self._failure = failure
                return
            if self._delay is not None and (
                self._called_at is None or before - self._called_at > self._delay
            ):
                self._refuse_unprompted(changes)

    def _refuse_unprompted(self, changes: list[Change]) -> None:
        """What the subject has made may take its time to be ready, or to go."""
        for thing, verb in changes:
            if thing.origin == "before" or verb == "appeared":
                self._failure = LastritesError(
                    f"the inventory changes by itself: `{thing.first}` {verb} with no call from the "
                    "operator. Let nothing else use the fake, and have the command print no time or counter"
                )
                return
