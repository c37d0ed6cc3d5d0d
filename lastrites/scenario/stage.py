"""One scenario's world: its history, its traps, and the means to know that its subject is alive."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from lastrites import timeouts
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.entries import CANARY_PREFIX, Entry, Revision
from lastrites.history.history import History
from lastrites.history.redaction import Redactor
from lastrites.history.traps import Traps
from lastrites.scenario.conditions import Condition, Search
from lastrites.scenario.lab import Lab
from lastrites.scenario.outcomes import WrongState
from lastrites.subject import KUBERNETES, Build, Subject

if TYPE_CHECKING:
    from lastrites.scenario.cluster import Cluster
    from lastrites.scenario.controller import Controller

# A death sends no event, so every wait looks for one this often.
_CHECK_SECONDS = 0.02

# Given an unused name, it sets the subject a small task and returns the sign that the task is done.
Canary = Callable[[str], Condition]


class Unsettled(LastritesError):
    """The subject ignores a canary or never goes quiet, so nothing can be said of what it left undone."""


class Stage:
    _current: ClassVar["Stage | None"] = None

    def __init__(self, lab: Lab, subject: Subject, *, bug_was_seen_here: bool = False) -> None:
        self.lab, self.subject, self.bug_was_seen_here = lab, subject, bug_was_seen_here
        self.id = secrets.token_hex(4)
        self.history, self.traps, self.redactor = History(), Traps(), Redactor()
        self.step = ""
        self.cursor = 0  # the moment from which the next `eventually` looks
        self.clusters: dict[str, Cluster] = {}
        self.controllers: list[Controller] = []
        self.canaries: list[Canary] = []
        self.checks: list[Callable[[], None]] = []  # each raises if some part has died
        self.before_step: list[Callable[[str], None]] = []
        self.after_step: list[Callable[[str], None]] = []
        self.assertion_seconds = timeouts.ASSERTION
        # Called during every wait, so that an injected fault can run its course. True if it did anything.
        self.interlude: Callable[[], bool] | None = None
        self.evidence_of_success = True
        self.closing = ExitStack()
        self._interlude_seconds = 0.0
        self._proving_alive = False
        self._canaries_sent = 0
        for kind, fields in subject.secret_fields.items():
            self.redactor.hide_fields(kind, *fields)
        self.history.listeners.append(self._learn_secrets)

    @classmethod
    def current(cls) -> "Stage":
        if cls._current is None:
            raise LastritesError("no scenario is running: ask for the `cluster` fixture or a subject's")
        return cls._current

    def __enter__(self) -> "Stage":
        self.lab.receive(self.subject)
        Stage._current, self.lab.tap.history = self, self.history
        return self

    def __exit__(self, *error: object) -> None:
        Stage._current = self.lab.tap.history = None
        self.traps.lift_all()
        self.closing.close()

    @property
    def build(self) -> Build:
        return self.lab.builds[self.subject.name]

    @property
    def retry_seconds(self) -> float:
        return max(self.subject.retry_seconds, timeouts.scaled(self.subject.retry_seconds))

    @property
    def quiet_seconds(self) -> float:
        return max(self.subject.quiet_seconds, timeouts.scaled(self.subject.quiet_seconds))

    def needs_own_subject(self, control: str) -> None:
        """Skip the scenario unless the harness started the subject, and so has this control over it."""
        if not (self.build.command or (self.subject is KUBERNETES and self.lab.plane().sees_every_writer)):
            raise NotApplicable(f"it must {control}, and {self.subject.name} was not started by lastrites")

    def act(self, entry: Entry) -> None:
        """Record something that the scenario does. Later waits look only at what follows."""
        self.history.record(entry)
        self.cursor = entry.index + 1

    def check(self) -> None:
        # A dead control plane takes the rest with it, so it is asked first.
        for cluster in self.clusters.values():
            cluster.plane.check()
        for controller in self.controllers:
            controller.check()
        for check in self.checks:
            check()

    def clock(self) -> float:
        """Seconds, on a clock that stands still during interludes."""
        return time.monotonic() - self._interlude_seconds

    def run_interlude(self) -> bool:
        interlude, cursor, began = self.interlude, self.cursor, time.monotonic()
        if interlude is None:
            return False
        self.interlude = None  # it may wait too
        try:
            return interlude()
        finally:
            self.interlude, self.cursor = interlude, cursor
            self._interlude_seconds += time.monotonic() - began

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Whether `done` came true in time. Raises as soon as any part dies."""
        deadline, next_check = self.clock() + seconds, 0.0
        while True:
            self.run_interlude()
            moment, now = self.history.now, self.clock()
            if now >= next_check:
                self.check()
                next_check = now + _CHECK_SECONDS
            if done():
                return True
            if now >= deadline:
                return False
            self.history.wait_past(moment, min(_CHECK_SECONDS, deadline - now))

    def prove_alive(self) -> None:
        # A subject whose call we hold is waiting for us, and a canary would only queue behind that call.
        if self.traps.holding or self._proving_alive:
            return
        cursor, patience, self._proving_alive = self.cursor, self.assertion_seconds, True
        self.assertion_seconds = timeouts.ASSERTION
        try:
            for canary in self.canaries:
                self._canaries_sent += 1
                sign = canary(f"{CANARY_PREFIX}{self.id}-{self._canaries_sent}")
                if not self.wait(
                    Search(self.history, sign, self.cursor).found, timeouts.scaled(timeouts.ASSERTION)
                ):
                    raise WrongState(sign.claim, sign.facts(self.history.now))
        except WrongState as ignored:
            raise Unsettled(
                f"{self.subject.name} ignored a canary, so its silence proves nothing\n{ignored}"
            ) from None
        finally:
            self.cursor, self.assertion_seconds, self._proving_alive = cursor, patience, False

    def settle(self, *, canary: bool = True) -> None:
        window, caught_up = self.quiet_seconds, -math.inf
        if canary:
            self.prove_alive()
            # Another of the subject's workers may still be in the middle of something.
            caught_up = time.monotonic()

        def quiet() -> bool:
            return min(self.history.quiet_seconds, time.monotonic() - caught_up) >= window

        if not self.wait(quiet, timeouts.scaled(timeouts.ASSERTION)):
            last = self.history.entries[-1]
            raise Unsettled(f"{self.subject.name} was never quiet for {window:g} s: {last}")
        for cluster in self.clusters.values():
            cluster.recorder.catch_up()
        self.check()

    def _learn_secrets(self, entry: Entry) -> None:
        if isinstance(entry, Revision):
            self.redactor.learn(entry.object)
