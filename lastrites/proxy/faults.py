"""Things that go wrong on purpose: to an API request, to a watch, or to a call to a fake."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from lastrites.history.conditions import Condition, occurred
from lastrites.history.entries import Call, Entry, Note, Write
from lastrites.history.history import History
from lastrites.names import SIMULATORS

Action = Literal["fail", "lose-reply", "crash", "hold", "hold-reply"]
Target = Write | Call


@dataclass(eq=False)
class Fault:
    history: History
    description: str
    action: Action
    matches: Callable[[Target], bool]
    nth: int  # the first match to catch
    times: int | None  # None catches every match until the fault is lifted
    crash: Callable[[str], None]  # kills the actor of this name
    since: int
    optional: bool = False  # a correct subject may never meet it
    caught: list[Target] = field(default_factory=list)
    _signs: list[Entry] = field(default_factory=list)  # the entries by which the history shows each catch
    _matched: int = 0
    _goes_on: Future[bool] = field(default_factory=Future)

    @property
    def fired(self) -> Condition:
        return self.fired_times(1)

    def fired_times(self, times: int) -> Condition:
        return occurred(
            self.history,
            f"the fault fired{f' {times} times' if times > 1 else ''}: {self.description}",
            lambda entry: any(entry is sign for sign in self._signs),
            times=times,
            since=self.since,
        )

    @property
    def answered(self) -> Condition:
        """A write that it caught has had its answer, from the API server or from the fault."""
        return occurred(
            self.history,
            f"the request was answered: {self.description}",
            lambda entry: isinstance(entry, Write) and any(entry is target for target in self.caught),
            since=self.since,
        )

    def release(self) -> None:
        """Lift the fault. What it holds goes on."""
        self.history.act(Note(f"lifted the fault: {self.description}"))
        self.lift()

    def fail(self) -> None:
        """Lift the fault. What it holds fails."""
        self.history.act(Note(f"failed the held call: {self.description}"))
        self.lift(failing=True)

    @property
    def lifted(self) -> bool:
        return self._goes_on.done()

    @property
    def failing(self) -> bool:
        """Whether what it has caught is to fail now."""
        return not self._goes_on.result() if self.lifted else self.action == "fail"

    def when_lifted(self, then: Callable[[], object]) -> None:
        self._goes_on.add_done_callback(lambda _: then())

    def lift(self, *, failing: bool = False) -> None:
        """The same for the harness: it is no act of the scenario."""
        if not self.lifted:
            self._goes_on.set_result(not failing)

    async def lets_through(self) -> bool:
        return await self._released() if self.action == "hold" else self.action != "fail"

    async def lets_reply(self) -> bool:
        return await self._released() if self.action == "hold-reply" else self.action == "hold"

    async def _released(self) -> bool:
        return await asyncio.shield(asyncio.wrap_future(self._goes_on))

    def catches(self, target: Target) -> bool:
        if self.lifted or len(self.caught) == self.times or not self.matches(target):
            return False
        self._matched += 1
        if self._matched < self.nth:
            return False
        self.caught.append(target)
        if isinstance(target, Call) or self.action != "hold":
            self._signs.append(target)
        elif target.verb != "watch" or not self._signs:  # a request is recorded only once it is answered
            what = "/".join(filter(None, (target.resource, target.name, target.subresource)))
            held = Note(f"held the {target.verb} of {what} by {target.actor}")
            self._signs.append(held)
            self.history.record(held)
        return True


class Faults:
    """Those of one scenario."""

    def __init__(self, history: History) -> None:
        self.injected: list[Fault] = []
        self._history, self._lock = history, threading.RLock()

    @property
    def holding(self) -> bool:
        """Whether a controller is waiting for us. A held step of a simulator keeps none waiting."""
        holds = (each for each in self.injected if each.action.startswith("hold") and not each.lifted)
        caught = (target for each in holds for target in each.caught[:1])
        return any(isinstance(each, Write) or each.server not in SIMULATORS for each in caught)

    def inject(
        self,
        description: str,
        action: Action,
        matches: Callable[[Target], bool],
        *,
        nth: int = 1,
        times: int | None = 1,
        crash: Callable[[str], None] = lambda actor: None,
        optional: bool = False,
    ) -> Fault:
        fault = Fault(
            self._history, description, action, matches, nth, times, crash, self._history.now, optional
        )
        self.injected.append(fault)
        self._history.act(Note(f"set a fault: {description}"))
        return fault

    def catch(self, target: Target) -> Fault | None:
        # A simulator has one worker, so a fault catches its steps and never its requests.
        if self._history.canaries.include(target) or (
            isinstance(target, Write) and target.actor in SIMULATORS
        ):
            return None
        with self._lock:
            return next((each for each in self.injected if each.catches(target)), None)

    def lift_all(self) -> None:
        for fault in self.injected:
            fault.lift()
