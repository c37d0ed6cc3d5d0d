"""A scenario's way into one cluster, in plain manifests. `Cluster` and `Object` are both built on it."""

from collections.abc import Callable
from functools import partial

from lastrites.history.conditions import Condition, tally
from lastrites.history.entries import Key, Revision
from lastrites.kube.api import Api
from lastrites.kube.kinds import Json, Kind
from lastrites.names import MAIN_CLUSTER, OWNER_LABEL, SCENARIO
from lastrites.scenario.run import ScenarioRun

Test = Callable[[Json], object]


class ClusterAccess:
    def __init__(self, run: ScenarioRun, name: str = MAIN_CLUSTER) -> None:
        self.run, self.history, self.redactor = run, run.history, run.redactor
        self.recorder = run.clusters.recorder(name)
        self.plane, self.namespace = self.recorder.plane, self.recorder.namespace
        # A subject that a fault has crashed takes its webhooks with it, until the fault restarts it.
        self.api = self.plane.api.acting_as(
            SCENARIO, partial(self.recorder.on_own_write, SCENARIO), run.waiter.advance_fault
        )

    def api_for(self, actor: str) -> Api:
        """A client whose writes are recorded under this name."""
        return self.plane.api.acting_as(actor, partial(self.recorder.on_own_write, actor))

    def unique(self, name: str) -> str:
        """A name for a cluster-scoped object, which no other scenario uses."""
        return f"{name}-{self.run.id}"

    def watch(self, *kinds: Kind) -> None:
        """Record these kinds from now on. Whatever the scenario or the subject creates is recorded anyway."""
        for kind in kinds:
            self.recorder.watch(kind)

    def claimed(self, kind: Kind, manifest: Json, namespace: str | None = None) -> Json:
        """The manifest with this scenario's label, and in its namespace unless another is given."""
        metadata = {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
        metadata["labels"] = {**(metadata.get("labels") or {}), OWNER_LABEL: self.run.id}
        where = {"namespace": namespace or self.namespace} if kind.namespaced else {}
        return {**manifest, "metadata": metadata | where}

    def present(self, kind: Kind, where: Test) -> list[Revision]:
        counts = self._counts(kind, where)
        return [each for each in self.history.latest() if not each.deleted and counts(each)]

    def count(self, kind: Kind, wanted: int, which: str, where: Test) -> Condition:
        """Exactly so many objects of this kind exist and pass the test, which `which` puts into words."""
        counts = self._counts(kind, where)
        return tally(self.history, f"the number of {kind.name} objects {which}", counts, wanted)

    def saw(self, key: Key, found: Json, *, deleted: bool = False) -> None:
        """Wait for the scenario's own write to reach the history. Later waits look only at what follows."""
        revision = self.recorder.await_revision(key, found, deleted=deleted)
        self.history.cursor = max(self.history.cursor, revision.index + 1)

    def _counts(self, kind: Kind, where: Test) -> Callable[[Revision], object]:
        served = self.recorder.watch(kind)
        return lambda each: each.key == self.recorder.key(served, each.key.name) and where(each.object)
