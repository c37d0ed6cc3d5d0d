"""Faults that lie in wait for an API request or a call to a fake."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from lastrites.history.entries import Call, Write, is_canary

Action = Literal["fail", "lose-reply", "crash", "hold"]
Prey = Write | Call


@dataclass(eq=False)
class Trap:
    action: Action
    matches: Callable[[Prey], bool]
    nth: int = 1  # the first match to catch
    times: int | None = 1  # None catches every match until the trap is lifted
    crash: Callable[[str], None] = lambda actor: None
    caught: list[Prey] = field(default_factory=list)
    _matched: int = 0
    _goes_on: Future[bool] = field(default_factory=Future)

    @property
    def lifted(self) -> bool:
        return self._goes_on.done()

    def lift(self, *, failing: bool = False) -> None:
        """Catch no more, and let what is held go on, or fail."""
        if not self.lifted:
            self._goes_on.set_result(not failing)

    async def lets_through(self) -> bool:
        if self.action == "hold":
            return await asyncio.shield(asyncio.wrap_future(self._goes_on))
        return self.action != "fail"

    def _springs_on(self, prey: Prey) -> bool:
        if self.lifted or len(self.caught) == self.times or not self.matches(prey):
            return False
        self._matched += 1
        return self._matched >= self.nth


class Traps:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._traps: list[Trap] = []

    @property
    def holding(self) -> bool:
        return any(trap.action == "hold" and trap.caught and not trap.lifted for trap in self._traps)

    def set(self, trap: Trap) -> Trap:
        self._traps.append(trap)
        return trap

    def catch(self, prey: Prey) -> Trap | None:
        if is_canary(prey):
            return None
        with self._lock:
            for trap in self._traps:
                if trap._springs_on(prey):
                    trap.caught.append(prey)
                    return trap
        return None

    def lift_all(self) -> None:
        for trap in self._traps:
            trap.lift()
