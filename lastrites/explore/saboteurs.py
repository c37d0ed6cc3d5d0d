"""Carrying out a plan: one class for each way of going wrong."""

import time
from dataclasses import replace

from lastrites.explore import oracles
from lastrites.explore.plan import ON_CALLS, ON_WRITES, Plan
from lastrites.explore.planning import point_of
from lastrites.explore.state import general, present
from lastrites.history.entries import Call, Note, Revision, Write
from lastrites.history.traps import Action, Prey, Trap
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import Json
from lastrites.scenario.assertions import eventually
from lastrites.scenario.cluster import SCENARIO
from lastrites.scenario.objects import Object
from lastrites.scenario.stage import Stage

# A subject that polls for what is being held never goes quiet.
_LONGEST_HOLD_IN_QUIET_WINDOWS = 10


class CutShort(Exception):
    """The fault has taken something that the rest of the workload needs."""


class Saboteur:
    """Does nothing, which makes a control run."""

    def __init__(self, stage: Stage, plan: Plan) -> None:
        self.stage, self.plan = stage, plan
        self._struck = False

    @property
    def fired(self) -> bool:
        return self._struck

    def step_begins(self) -> None:
        """The plan's own step is about to run."""

    def step_ended(self) -> None:
        """The plan's own step has run, and has been judged."""

    def interlude(self) -> bool:
        """Called whenever the workload waits: the chance to lift the fault. True if anything was done."""
        return False

    @property
    def pending(self) -> bool:
        """It has fired and has not been lifted, so it is too early to judge."""
        return False

    def _announce(self) -> None:
        self.stage.history.record(Note(f"fault: {self.plan}"))


class TrapSetter(Saboteur):
    """Faults on writes, watches and calls."""

    _trap: Trap | None = None
    _held_since: float | None = None
    _lifted = False

    @property
    def fired(self) -> bool:
        return bool(self._trap and self._trap.caught)

    @property
    def pending(self) -> bool:
        return self.fired and not self._lifted

    def step_begins(self) -> None:
        actions: dict[str, Action] = {"fail-call": "fail", "hold-call": "hold", "stale-watch": "hold"}
        action = actions.get(self.plan.kind, self.plan.kind)
        assert action in ("fail", "lose-reply", "crash", "hold")
        times = None if self.plan.kind == "stale-watch" else 1
        self._announce()
        self._trap = self.stage.traps.set(Trap(action, self._matches, self.plan.nth, times, self._kill))

    def step_ended(self) -> None:
        if self._trap:
            self._trap.lift()

    def interlude(self) -> bool:
        if not self._trap or not self.pending:
            return False
        if self._trap.action == "hold":
            self._held_since = self._held_since or time.monotonic()
            held, window = time.monotonic() - self._held_since, self.stage.quiet_seconds
            quiet = min(held, self.stage.history.quiet_seconds) >= 2 * window
            if not quiet and held < _LONGEST_HOLD_IN_QUIET_WINDOWS * window:
                return False
            self.stage.history.record(Note("lifted the fault"))
        elif self._trap.action == "crash":
            victim = next(each for each in self.stage.controllers if each.name == self.plan.actor)
            if victim.running:
                return False  # its last write is still on the way
            victim.restart()
        self._trap.lift()
        self._lifted = True
        return True

    def _matches(self, prey: Prey) -> bool:
        plan = self.plan
        if isinstance(prey, Call):
            return plan.kind in ON_CALLS and (prey.place, prey.method) == (plan.place, plan.verb)
        if prey.verb == "watch":
            watch = (prey.actor, prey.place, prey.resource)
            return plan.kind == "stale-watch" and watch == (plan.actor, plan.place, plan.resource)
        return (
            plan.kind in ON_WRITES
            and replace(point_of(prey, plan.step), kind=plan.kind, nth=plan.nth) == plan
        )

    def _kill(self, actor: str) -> None:
        next(each for each in self.stage.controllers if each.name == actor).kill()


class ObjectSaboteur(Saboteur):
    def _victim(self) -> Object | None:
        for each in present(self.stage):
            named = self.plan.name in ("", general(self.stage, each.key.name))
            if named and each.key[:2] == (self.plan.place, self.plan.resource):
                self._announce()
                return handle(self.stage, each)
        return None


class Remover(ObjectSaboteur):
    def step_ended(self) -> None:
        if victim := self._victim():
            # The subject is stalled, so that it never wins the race to finish before the finalizers go.
            pause = self.stage.traps.set(Trap("hold", lambda prey: isinstance(prey, Write), times=None))
            self._struck = True
            victim.delete()
            victim.strip_finalizers()
            pause.lift()
            raise CutShort


class Holder(ObjectSaboteur):
    _held: Object | None = None

    @property
    def pending(self) -> bool:
        return self._held is not None and self._held.terminating.holds(self.stage.history.now)

    def step_ended(self) -> None:
        self._held = self._victim()
        if self._held:
            self._held.hold()

    def interlude(self) -> bool:
        if not self._held or not self.pending:
            return False
        held, self._held, self._struck = self._held, None, True
        self.stage.settle(canary=False)
        for controller in self.stage.controllers:
            controller.restart()
        self.stage.settle()
        judge_refusals(self.stage)
        held.release()
        return True


class Recreator(ObjectSaboteur):
    def step_ended(self) -> None:
        victim = self._victim()
        if victim is None:
            return
        stage, self._struck = self.stage, True
        others = [each for each in made_by_workload(stage) if each.key != victim.key]
        history = stage.history.revisions(victim.key)
        manifest = _as_new(
            history[0 if victim.key in {each.key for each in made_by_workload(stage)} else -1].object
        )
        if self.plan.kind == "recreate-held":
            victim.hold()
            victim.delete()
            stage.settle()
            judge_refusals(stage)
            victim.release()
        else:
            victim.delete()
        eventually(victim.gone)
        stage.history.recreated.add(victim.key)
        with tolerating(409):  # the subject has put it back already
            victim.cluster.saw(victim.key, victim.cluster.api.create(manifest))
        stage.settle(canary=False)
        # The workload cannot go on as before if it has lost objects, or this one was not its to name.
        if not self.plan.name or any(not each.live.holds(stage.history.now) for each in others):
            raise CutShort


def saboteur_for(stage: Stage, plan: Plan) -> Saboteur:
    kinds = {"remove": Remover, "hold-restart": Holder, "recreate": Recreator, "recreate-held": Recreator}
    return kinds.get(plan.kind, TrapSetter)(stage, plan)


def judge_refusals(stage: Stage) -> None:
    """If a write has been refused, give the subject time to try it again."""
    stage.wait(
        lambda: not oracles.open_refusals(stage) or oracles.refused_again(stage), 2 * stage.retry_seconds
    )
    if violation := oracles.refused_again(stage):
        raise violation


def handle(stage: Stage, revision: Revision) -> Object:
    cluster = stage.clusters[revision.key.place]
    return Object(cluster, cluster.api.kind_of(revision.object), revision.key.name, revision.metadata["uid"])


def made_by_workload(stage: Stage) -> list[Object]:
    creates = (each for each in stage.history.entries if isinstance(each, Write) and each.verb == "create")
    made = {(each.place, each.resource, each.name) for each in creates if each.actor == SCENARIO}
    objects = (handle(stage, each) for each in present(stage) if each.key.place in stage.clusters)
    return [each for each in objects if (each.key.place, each.kind.plural, each.name) in made]


def _as_new(found: Json) -> Json:
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {name: value for name, value in found["metadata"].items() if name in kept}
    return {**found, "metadata": metadata}
