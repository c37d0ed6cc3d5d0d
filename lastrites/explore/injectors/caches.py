"""Faults in what the subject's cache knows of one kind."""

from lastrites import timeouts
from lastrites.explore.actors import controllers
from lastrites.explore.injectors.base import CutShort, Injector
from lastrites.explore.injectors.requests import InProxy
from lastrites.explore.moments import moments
from lastrites.explore.state import END, Difference, State, observe, takes_part
from lastrites.history.entries import Write
from lastrites.proxy.faults import Fault, Target
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.rewinding import rewound


class StaleWatch(InProxy):
    times = None

    def _matches(self, target: Target) -> bool:
        wanted = ("watch", self.fault.actor, self.fault.where, self.fault.resource)
        return (
            isinstance(target, Write)
            and (target.verb, target.actor, target.cluster, target.resource) == wanted
        )


class MissedEvents(StaleWatch):
    """Withheld for two steps, or until the workload cannot go on without the subject, and then dropped."""

    _before: State
    _spanned = False

    def step_begins(self, step: str) -> None:
        self._held_since = None
        if step == self.fault.step:
            self._before = observe(self.run)
        super().step_begins(step)

    def outlasts(self, step: str) -> bool:
        if step != self.fault.step or step == END:
            return False
        self.run.liveness.settle(canary=False)
        self._spanned = self.pending
        return self._spanned

    def explains(self, difference: Difference) -> bool:
        """What the state between leaves behind, such as an old ReplicaSet, rightly never came to be."""
        changed = self._spanned and self._before.get(difference.observation) != difference.expected
        return changed and not difference.is_leftover

    def _lift(self, fault: Fault) -> None:
        Cluster(self.run, self.fault.where).expire_watch(fault)


class RewoundCache(Injector):
    def step_judged(self, step: str) -> None:
        run, fault = self.run, self.fault
        if step != fault.step:
            return
        for past in moments(run.history, fault.where, fault.resource, fault.moment)[fault.nth - 1 :][:1]:
            self._strike()
            with rewound(controllers(run)[fault.actor], past) as rewind:
                self._await_reaction()
                if fault.then_delete:
                    self._delete_early()
                self.needs = rewind.needs
            if fault.then_delete:
                raise CutShort

    def explains(self, difference: Difference) -> bool:
        """Acting on an old spec and then on the new one moves counters, such as a Deployment's revision."""
        is_trace = difference.aspect.startswith(("metadata.annotations", "status."))
        return self.fired and self.fault.moment == "spec" and is_trace

    def _await_reaction(self) -> None:
        """A canary of this kind would be held too, so a subject that writes nothing gets a retry interval."""
        run = self.run

        def has_written() -> bool:
            writes = (each for each in run.history.entries[self.struck_at :] if isinstance(each, Write))
            written = {each.key for each in writes if each.actor == self.fault.actor}
            return any(takes_part(each) for key in written for each in run.history.revisions(key)[-1:])

        run.waiter.until(has_written, run.liveness.retry_seconds)
        began = run.history.seconds
        run.waiter.until(lambda: self._has_done_what_it_can(began), timeouts.scaled(timeouts.ASSERTION))
