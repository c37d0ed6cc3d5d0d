"""Waits that wake when something is recorded, and that end as soon as any part of the scenario dies."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lastrites.history.conditions import Condition
from lastrites.history.history import History

# A death sends no event, so every wait looks for one this often.
_CHECK_SECONDS = 0.02


class Waiter:
    def __init__(self, history: History, patience: float) -> None:
        self.patience = patience  # of an assertion that names none
        self.health_checks: list[Callable[[], None]] = []  # each raises if its part has died
        # Called during every wait, so that an injected fault can run its course. True if it did anything.
        self.while_waiting: Callable[[], bool] | None = None
        self._history = history
        self._seconds_aside = 0.0

    def check(self) -> None:
        for check in self.health_checks:
            check()

    def clock(self) -> float:
        """Seconds, on a clock that stands still while the harness itself is at work."""
        return time.monotonic() - self._seconds_aside

    @contextmanager
    def aside(self) -> Iterator[None]:
        began = self.clock()
        try:
            yield
        finally:
            self._seconds_aside += self.clock() - began

    def advance_fault(self) -> bool:
        advance, cursor = self.while_waiting, self._history.cursor
        if advance is None:
            return False
        self.while_waiting = None  # it may wait too
        try:
            with self.aside():
                return advance()
        finally:
            self.while_waiting, self._history.cursor = advance, cursor

    def until(self, done: Callable[[], object], seconds: float) -> bool:
        """Whether `done` came true in time."""
        deadline, next_check = self.clock() + seconds, 0.0
        while True:
            self.advance_fault()
            moment, now = self._history.now, self.clock()
            if now >= next_check:
                self.check()
                next_check = now + _CHECK_SECONDS
            if done():
                return True
            if now >= deadline:
                return False
            self._history.wait_past(moment, min(_CHECK_SECONDS, deadline - now))

    def until_true(self, condition: Condition, seconds: float) -> bool:
        """The same for a condition, as it stands at present."""
        return self.until(lambda: condition.holds(self._history.now), seconds)
