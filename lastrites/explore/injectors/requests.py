"""Faults in one of the subject's requests: a write, or a call to a fake."""

from dataclasses import replace

from lastrites.explore.actors import controllers
from lastrites.explore.injectors.base import CutShort, Injector
from lastrites.explore.plan import ON_CALLS
from lastrites.explore.planning import is_the_subjects_work, point_of
from lastrites.history.entries import Call, Note, Write
from lastrites.names import CONTROLLER_MANAGER, is_scenario_namespace
from lastrites.proxy.faults import Action, Fault, Target


class InProxy(Injector):
    """The first fault of a plan is set for its step. A later one waits until the one before has struck."""

    action: Action = "hold"
    times: int | None = 1
    _set: Fault | None = None
    _held_since: float | None = None

    @property
    def has_struck(self) -> bool:
        return bool(self._set and self._set.caught)

    @property
    def pending(self) -> bool:
        return bool(self._set and self._set.caught and not self._set.lifted)

    @property
    def _description(self) -> str:
        return str(self.fault)

    def step_begins(self, step: str) -> None:
        if step == (self.previous or self).fault.step:
            self._set = self.run.faults.inject(
                self._description,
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
        if not (self._set and self.pending and self._has_run_its_course(self._set)):
            return False
        if self.fault.deletes_early:
            self._delete_early()
        self._lift(self._set)
        if self.fault.deletes_early:
            raise CutShort
        return True

    def _has_run_its_course(self, fault: Fault) -> bool:
        self._held_since = self._held_since or self.run.history.seconds
        return self._has_done_what_it_can(self._held_since)

    def _lift(self, fault: Fault) -> None:
        self.run.history.record(Note("lifted the fault"))
        fault.lift()

    def _counts(self, target: Target) -> bool:
        counts = (self.previous is None or self.previous.has_struck) and self._matches(target)
        if counts and not self.has_struck:
            self.struck_at = self.run.history.now
        return counts

    def _matches(self, target: Target) -> bool:
        fault = self.fault
        if isinstance(target, Call):
            is_alike = (target.server, target.method) == (fault.where, fault.verb)
            return fault.kind in ON_CALLS and is_alike and is_the_subjects_work(self.run, target)
        plain = replace(fault, kind="fail", nth=1, then_delete=False, slow="")
        return fault.kind not in ON_CALLS and point_of(target, fault.step) == plain

    def _kill(self, actor: str) -> None: ...


class AlteredAnswer(InProxy):
    """If a deletion is to follow, the subject hears its answer only after that, or a retry would race it."""

    def step_begins(self, step: str) -> None:
        if self.fault.kind in ("fail", "fail-call"):
            self.action = "hold" if self.fault.deletes_early else "fail"
        else:
            self.action = "hold-reply" if self.fault.deletes_early else "lose-reply"
        super().step_begins(step)

    def _has_run_its_course(self, fault: Fault) -> bool:
        """Where its reply is held, the request must have been carried out."""
        history, (target,) = self.run.history, fault.caught
        if isinstance(target, Call) and self.action == "hold-reply":
            later = (each for each in history.entries[self.struck_at :] if isinstance(each, Call))
            return any(each.fault and each.phase in ("answered", "failed") for each in later)
        return fault.fired.holds(history.now)

    def _lift(self, fault: Fault) -> None:
        if failing := self.fault.then_delete:
            self.run.history.record(Note("the held request is answered with a failure"))
        fault.lift(failing=failing)


class Crash(InProxy):
    action: Action = "crash"
    _killed = False

    def _kill(self, actor: str) -> None:
        controllers(self.run)[actor].kill()
        self._killed = True

    def _has_run_its_course(self, fault: Fault) -> bool:
        return self._killed

    def _lift(self, fault: Fault) -> None:
        run, crashed = self.run, controllers(self.run)[self.fault.actor]
        fault.lift(failing=self.action == "hold")
        # Everything else first does what it can, or what the subject comes back to would be a race.
        run.liveness.await_quiet()
        crashed.stop()
        crashed.start()


class CrashBefore(Crash):
    """The write is held while its writer is killed, and never reaches the API server."""

    action = "hold"

    def _has_run_its_course(self, fault: Fault) -> bool:
        self._kill(self.fault.actor)
        return True


class Slowdown(InProxy):
    """From the fault before it on, one party waits until the others have done what they can."""

    times = None

    @property
    def _description(self) -> str:
        return f"after it, hold {self.fault.slow}"

    def _matches(self, target: Target) -> bool:
        if not isinstance(target, Write):
            return False
        party = [CONTROLLER_MANAGER] if self.fault.slow == "kubernetes" else controllers(self.run)
        if self.fault.slow == "watches":
            return target.verb == "watch" and target.actor in party
        # A subject that restarts must still be able to take its lease and make its certificates.
        is_work = not target.key.is_lease and (
            not target.namespace or is_scenario_namespace(target.namespace)
        )
        return target.verb != "watch" and target.actor in party and is_work
