"""Faults in one of the subject's requests: a write, or a call to a fake."""

import time
from dataclasses import replace

from lastrites.explore.actors import controllers, yet_to_delete
from lastrites.explore.injectors.base import CutShort, Injector
from lastrites.explore.plan import ON_CALLS
from lastrites.explore.planning import point_of
from lastrites.history.entries import Call, Note
from lastrites.kube.api import tolerating
from lastrites.proxy.faults import Action, Fault, Target


class InProxy(Injector):
    """The first fault of a plan is set for its step. A later one waits until the one before has struck."""

    action: Action
    times: int | None = 1
    _set: Fault | None = None
    _held_since: float | None = None

    @property
    def fired(self) -> bool:
        return bool(self._set and self._set.caught)

    @property
    def pending(self) -> bool:
        return bool(self._set and self._set.caught and not self._set.lifted)

    def step_begins(self, step: str) -> None:
        if step == (self.previous or self).fault.step:
            self._set = self.run.faults.inject(
                str(self.fault),
                self.action,
                self._counts,
                nth=self.fault.nth,
                times=self.times,
                crash=self._kill,
            )

    def step_judged(self, step: str) -> None:
        if self._set and not self.previous:
            self._set.lift()

    def advance(self) -> bool:
        if not (self._set and self.pending):
            return False
        if self.action == "hold":
            self._held_since = self._held_since or time.monotonic()
            if not self._has_done_what_it_can(self._held_since):
                return False
            self.run.history.record(Note("lifted the fault"))
        return self._lift(self._set)

    def _lift(self, fault: Fault) -> bool:
        fault.lift()
        return True

    def _counts(self, target: Target) -> bool:
        counts = (self.previous is None or self.previous.fired) and self._matches(target)
        if counts and not self.fired:
            self.struck_at = self.run.history.now
        return counts

    def _matches(self, target: Target) -> bool:
        fault = self.fault
        if isinstance(target, Call):
            return fault.kind in ON_CALLS and (target.server, target.method) == (fault.place, fault.verb)
        return replace(point_of(target, fault.step), kind=fault.kind, nth=fault.nth) == fault

    def _kill(self, actor: str) -> None: ...


class FailedRequest(InProxy):
    def step_begins(self, step: str) -> None:
        self.action = "lose-reply" if self.fault.kind == "lose-reply" else "fail"
        super().step_begins(step)


class SlowCall(InProxy):
    action = "hold"


class Crash(InProxy):
    action = "crash"
    _killed = False

    def _kill(self, actor: str) -> None:
        controllers(self.run)[actor].kill()
        self._killed = True

    def _lift(self, fault: Fault) -> bool:
        run, crashed = self.run, controllers(self.run)[self.fault.actor]
        if not self._killed:
            return False  # its last write is still on the way
        # Everything else first does what it can, or what the subject comes back to would be a race.
        window = run.liveness.quiet_seconds
        run.waiter.until(lambda: run.history.quiet_seconds >= window, run.liveness.retry_seconds)
        crashed.stop()
        crashed.start()
        return super()._lift(fault)


class EarlyDeletion(InProxy):
    """The subject hears the answer to its write only when the deletion has been made."""

    action = "hold-reply"
    deletes_objects = True
    _deleted = False

    @property
    def fired(self) -> bool:
        return self._deleted

    def _lift(self, fault: Fault) -> bool:
        run = self.run
        if not fault.fired.holds(run.history.now):
            return False  # the write is still on the way
        run.clusters.catch_up()
        early = yet_to_delete(run, self.deletes)
        for each in early:
            with tolerating(404):
                each.delete()
        self._deleted, self.struck_at = bool(early), run.history.now
        fault.lift()
        raise CutShort
