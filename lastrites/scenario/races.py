"""Holds on a controller's requests and watches, with which a scenario decides who wins a race."""

from typing import Protocol

from lastrites import timeouts
from lastrites.environment.control_plane import Capability
from lastrites.history.entries import Note, Write
from lastrites.kube.kinds import Kind
from lastrites.proxy.faults import Action, Fault, Target
from lastrites.proxy.requests import WRITING_VERBS
from lastrites.proxy.stale_reads import Expiry
from lastrites.scenario.access import ClusterAccess
from lastrites.subject import KUBERNETES


class Actor(Protocol):
    """One of a subject's controllers, or the `controller_manager` fixture."""

    @property
    def name(self) -> str: ...


class Races(ClusterAccess):
    """Each hold is on the subject, unless `by` names one program. `fired` says that it caught something."""

    def hold_request(
        self, verb: str, kind: Kind, name: str = "", *, by: Actor | None = None, times: int | None = 1
    ) -> Fault:
        """Keep the next such write from the API server, until it is released or failed.

        With `times=None`, every such write.
        """
        return self._hold("hold", _writing(verb), kind, name, by, times)

    def hold_reply(
        self, verb: str, kind: Kind, name: str = "", *, by: Actor | None = None, times: int | None = 1
    ) -> Fault:
        """Let the next such write take effect, and keep the answer from its sender."""
        return self._hold("hold-reply", _writing(verb), kind, name, by, times)

    def hold_watch(self, kind: Kind, *, by: Actor | None = None) -> Fault:
        """Keep all news of this kind back, so that a cache goes stale. On release it arrives in order."""
        return self._hold("hold", "watch", kind, "", by, None)

    def expire_watch(self, held: Fault) -> None:
        """End a held watch without the news that it missed. Then wait for its client to list again."""
        watches = [each for each in held.caught if isinstance(each, Write) and each.verb == "watch"]
        if not watches or held.lifted:
            raise ValueError(f"no watch is being held by {held.description}: wait until it has `fired`")
        run, cluster, resource = self.run, self.plane.name, watches[0].resource
        run.clusters.catch_up()
        kinds = {each.name for each in run.clusters.recorders[cluster].kinds if each.plural == resource}
        changes = (it for it in run.history.latest() if it.key.cluster == cluster and it.key.kind in kinds)
        present = max((int(each.metadata["resourceVersion"]) for each in changes), default=0)
        expiries = {(each.actor, resource): Expiry(present) for each in watches}
        self.plane.proxy.stale_reads.update(expiries)
        for whose in expiries:
            run.lifetime.callback(self.plane.proxy.stale_reads.pop, whose, None)
        run.history.act(Note(f"ended the watch of {resource} without what it had missed"))
        held.lift(failing=True)
        # An informer backs off before it lists again, and for longer each time.
        if run.waiter.until(
            lambda: all(each.watching_again for each in expiries.values()),
            timeouts.scaled(timeouts.CONTROLLER_START),
        ):
            # Its back-off was no silence: only now can it act on what it missed.
            run.history.record(Note(f"{resource} were listed again"))

    def is_by_the_subject(self, write: Write) -> bool:
        return (write.actor in self.plane.builtin_actors) == (self.run.subject is KUBERNETES)

    def _hold(
        self, action: Action, verb: str, kind: Kind, name: str, by: Actor | None, times: int | None
    ) -> Fault:
        served = self.api.find_kind(kind.api_version, kind.name)
        what = f"{'the reply to ' * (action == 'hold-reply')}{verb} of {served.plural}{name and f'/{name}'}"
        description = f"hold {what}" + (f" by {by.name}" if by else "")
        if by and by.name in self.plane.builtin_actors:
            self.plane.require(Capability.SEE_EVERY_WRITE, description)
        else:
            self.run.needs_own_subject(description)
        wanted = (self.plane.name, verb, served.group, served.plural)

        def matches(target: Target) -> bool:
            return (
                isinstance(target, Write)
                and (target.cluster, target.verb, target.group, target.resource) == wanted
                and name in ("", target.name)
                and (target.actor == by.name if by else self.is_by_the_subject(target))
            )

        return self.run.faults.inject(description, action, matches, times=times)


def _writing(verb: str) -> str:
    if verb not in WRITING_VERBS:
        raise ValueError(f"{verb} is not a verb that writes: those are {', '.join(WRITING_VERBS)}")
    return verb
