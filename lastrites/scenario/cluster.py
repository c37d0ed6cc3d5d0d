"""A scenario's share of one cluster: a namespace of its own, and the cluster-wide objects that it makes."""

from collections.abc import Callable, Iterable
from functools import partial

from lastrites.backends.plane import OWNER_LABEL
from lastrites.history.entries import Key, Write
from lastrites.history.traps import Trap
from lastrites.kube.api import Api
from lastrites.kube.kinds import EVENT, NAMESPACE, Json, Kind
from lastrites.scenario.cleanup import sweep
from lastrites.scenario.conditions import Condition, tally
from lastrites.scenario.faults import Fault
from lastrites.scenario.objects import Object
from lastrites.scenario.recorder import NAMESPACE_PREFIX, Recorder
from lastrites.scenario.stage import Stage

SCENARIO = "scenario"

Test = Callable[[Json], object]


class Cluster:
    def __init__(self, stage: Stage, place: str = "cluster") -> None:
        self._stage = stage
        self.history, self.redactor = stage.history, stage.redactor
        self.plane = stage.lab.plane(place)
        self.namespace = NAMESPACE_PREFIX + stage.id
        self.recorder = Recorder(stage, self.plane, self.namespace)
        # A subject crashed by an injected fault takes its webhooks with it, until the interlude's restart.
        self.api = self.plane.api.acting_as(
            SCENARIO, partial(self.recorder.on_own_write, SCENARIO), stage.run_interlude
        )
        stage.clusters[place] = self
        stage.checks.append(self.recorder.check)
        stage.closing.callback(self._clean_up)
        self.plane.proxy.observer = self.recorder
        self.plane.api.create(NAMESPACE.manifest(self.namespace, {"labels": {OWNER_LABEL: stage.id}}))
        self.watch(EVENT)

    def api_for(self, actor: str) -> Api:
        """A client whose writes are recorded under this name."""
        return self.plane.api.acting_as(actor, partial(self.recorder.on_own_write, actor))

    def unique(self, name: str) -> str:
        """A name for a cluster-wide object, which no other scenario uses."""
        return f"{name}-{self._stage.id}"

    def watch(self, *kinds: Kind) -> None:
        """Record these kinds from now on. Whatever the scenario or the subject creates is recorded anyway."""
        for kind in kinds:
            self.recorder.watch(kind)

    def create(self, manifest: Json) -> Object:
        """Create the object, in the scenario's namespace if its kind has one."""
        return self.create_all([manifest])[0]

    def create_all(self, manifests: Iterable[Json]) -> list[Object]:
        made = []
        for manifest in manifests:
            kind = self.api.kind_of(manifest)
            self.watch(kind)
            self.redactor.learn(manifest)
            made.append((kind, self.api.create(self.claimed(kind, manifest))))
        objects = [
            Object(self, kind, each["metadata"]["name"], each["metadata"]["uid"]) for kind, each in made
        ]
        for handle, (_, found) in zip(objects, made, strict=True):
            self.saw(handle.key, found)
        return objects

    def claimed(self, kind: Kind, manifest: Json) -> Json:
        """The manifest with this scenario's label and namespace."""
        metadata = {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
        metadata["labels"] = {**(metadata.get("labels") or {}), OWNER_LABEL: self._stage.id}
        return {**manifest, "metadata": metadata | ({"namespace": self.namespace} if kind.namespaced else {})}

    def object(self, kind: Kind, name: str) -> Object:
        """Whichever object has this name, now or later."""
        self.watch(kind)
        return Object(self, kind, name)

    def own_namespace(self) -> Object:
        return self.object(NAMESPACE, self.namespace)

    def objects(self, kind: Kind, where: Test = lambda found: True) -> list[Object]:
        """The scenario's objects of this kind that exist now."""
        self.watch(kind)
        return [
            Object(self, kind, each.key.name, each.metadata["uid"])
            for each in self.history.latest()
            if each.key == self.recorder.key(kind, each.key.name) and not each.deleted and where(each.object)
        ]

    def count(self, kind: Kind, wanted: int, which: str, where: Test) -> Condition:
        """Exactly so many objects of this kind exist and pass the test, which `which` puts into words."""
        self.watch(kind)
        return tally(
            self.history,
            f"the number of {kind.name} objects {which}",
            lambda each: each.key == self.recorder.key(kind, each.key.name) and where(each.object),
            wanted,
        )

    def refuse(self, verbs: str | tuple[str, ...], *kinds: Kind) -> Fault:
        """Have the proxy fail the subject's writes of these verbs to these kinds, until released."""
        verbs = (verbs,) if isinstance(verbs, str) else verbs
        if unknown := set(verbs) - {"create", "update", "patch", "delete", "deletecollection"}:
            raise ValueError(f"not a verb that writes: {', '.join(sorted(unknown))}")
        self._stage.needs_own_subject("refuse the subject's writes")
        resources = [kind.plural for kind in kinds]
        trap = Trap(
            "fail",
            lambda prey: (
                isinstance(prey, Write)
                and prey.place == self.plane.place
                and prey.verb in verbs
                and prey.resource in resources
            ),
            times=None,
        )
        return Fault(self._stage, f"refuse {' and '.join(verbs)} of {' and '.join(resources)}", trap)

    def saw(self, key: Key, found: Json, *, deleted: bool = False) -> None:
        """Wait for the scenario's own write to reach the history. Later waits look only at what follows."""
        revision = self.recorder.await_revision(key, found, deleted=deleted)
        self._stage.cursor = max(self._stage.cursor, revision.index + 1)

    def _clean_up(self) -> None:
        self.recorder.close()
        try:
            self.plane.check()
            sweep(self.plane, self.namespace, self.recorder)
        finally:
            self.plane.proxy.observer = None
