"""Faults that someone else inflicts on one object, after a step."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from lastrites import timeouts
from lastrites.explore.actors import handle, made_by_workload, restart_subject, workload_writes
from lastrites.explore.injectors.base import CutShort, Injector
from lastrites.explore.oracles import judge_refusals
from lastrites.explore.state import general, present
from lastrites.history.entries import Write
from lastrites.kube.api import Refused
from lastrites.kube.kinds import Json
from lastrites.scenario.objects import Object


class _OnObject(Injector):
    def step_judged(self, step: str) -> None:
        fault = self.fault
        for each in present(self.run) if step == fault.step else ():
            named = fault.name in ("", general(self.run, each.key.name))
            if named and (each.key.cluster, each.key.kind) == (fault.where, fault.resource):
                return self._act_on(handle(self.run, each))
        return None

    def _act_on(self, target: Object) -> None:
        raise NotImplementedError

    @contextmanager
    def _stalled(self) -> Iterator[None]:
        pause = self.run.faults.inject(
            "hold every write", "hold", lambda it: isinstance(it, Write) and not it.renews_a_lease, times=None
        )
        try:
            yield
        finally:
            pause.lift()


class ForcedRemoval(_OnObject):
    def _act_on(self, target: Object) -> None:
        with self._stalled():  # so the subject never wins the race to finish before the finalizers go
            target.delete()
            target.strip_finalizers()
            self._strike()
        raise CutShort


class HeldOverRestart(_OnObject):
    _held: Object | None = None

    @property
    def pending(self) -> bool:
        return self._held is not None and self._held.terminating.holds(self.run.history.now)

    def _act_on(self, target: Object) -> None:
        self._held = target
        target.hold()

    def advance(self) -> bool:
        if not self._held or not self.pending:
            return False
        held, self._held = self._held, None
        self.run.liveness.settle(canary=False)
        self._strike()
        restart_subject(self.run)
        self._let_the_subject_react()
        judge_refusals(self.run)
        held.release()
        return True


class Recreation(_OnObject):
    def _act_on(self, target: Object) -> None:
        run, manifest = self.run, self._manifest_of(target)
        others = [each for each in made_by_workload(run) if each.key != target.key]
        self._strike()
        if self.fault.kind == "recreate-held":
            target.hold()
            target.delete()
            self._let_the_subject_react()
            judge_refusals(run)
            target.release()
        else:
            target.delete()
        if not run.waiter.until(
            lambda: target.gone.holds(run.history.now), timeouts.scaled(run.waiter.patience)
        ):
            raise CutShort(in_use=target)
        run.history.recreated.add(target.key)
        # A delete that races with the first finalizer can pass it by, through no fault of the subject's.
        with self._stalled() if self.fault.then_delete else nullcontext():
            try:
                target.cluster.saw(target.key, target.cluster.api.create(manifest))
            except Refused as refusal:
                if refusal.code != 409:  # that means that the subject has put it back already
                    raise CutShort from None  # a Job, for one, holds its own UID
            if self.fault.then_delete:
                self._delete_early()
                raise CutShort
        run.liveness.settle(canary=False)
        # The workload cannot go on as before if it has lost objects, or this one was not its to name.
        if not self.fault.name or any(not each.live.holds(run.history.now) for each in others):
            raise CutShort

    def _manifest_of(self, target: Object) -> Json:
        """As the workload last wrote it, or else as it is now."""
        writes = workload_writes(self.run, "create", "update", "patch")
        written = {
            each.resource_version for each in writes if each.key == target.key and not each.subresource
        }
        revisions = self.run.history.revisions(target.key)
        found = ([each for each in revisions if each.metadata["resourceVersion"] in written] or revisions)[-1]
        kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
        return {**found.object, "metadata": {name: it for name, it in found.metadata.items() if name in kept}}
