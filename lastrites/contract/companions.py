"""The other objects in a sample's file: those that it refers to, and that are created first."""

from collections.abc import Sequence
from dataclasses import dataclass

from lastrites import timeouts
from lastrites.contract.lineage import Lineage
from lastrites.contract.sample import controller_finalizers
from lastrites.contract.template import filled, values_in
from lastrites.history.entries import Write
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import Json
from lastrites.kube.manifests import blaming
from lastrites.names import SCENARIO
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.objects import Object

_DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}  # as kubectl does, refuse a misspelt field
_DENIED = (400, 403, 409, 422)  # as a webhook answers that protects what is in use


@dataclass
class Companion:
    object: Object
    is_private: bool  # it is named after one sample, and so may go with it
    values: set[str]
    own_finalizers: set[str] | None = None  # those that it had before any sample came

    @property
    def was_deleted_by_the_scenario(self) -> bool:
        history, key = self.object.cluster.history, self.object.key
        born = next(each.index for each in history.revisions(key) if each.metadata["uid"] == self.object.uid)
        return any(
            each.key == key or (each.resource, each.name) == ("namespaces", key.namespace)
            for each in history.entries[born:]
            if isinstance(each, Write)
            and (each.actor, each.verb) == (SCENARIO, "delete")
            and not each.refused
        )

    @property
    def added_finalizers(self) -> set[str]:
        return controller_finalizers(self.object.latest) - (self.own_finalizers or set())


class Companions:
    """One with `{name}` in its name is made for each sample, and any other once."""

    def __init__(self, cluster: Cluster, manifests: Sequence[Json], lineage: Lineage) -> None:
        self._cluster, self._manifests, self._lineage = cluster, manifests, lineage
        self._made: dict[tuple[int, str], Companion] = {}

    @property
    def all(self) -> list[Companion]:
        return list(self._made.values())

    def provide(self, sample: str, *, again: bool = False) -> None:
        """Create those that the sample lacks. Only `again` brings back a shared one that was deleted."""
        cluster, run = self._cluster, self._cluster.run
        for position, written in enumerate(self._manifests):
            manifest = filled(written, name=sample, namespace=cluster.namespace)
            name = manifest["metadata"].get("name", "")
            old = self._made.get((position, name))
            if old and (old.object.live.holds(run.history.now) or not (again or old.is_private)):
                continue
            if old:
                run.waiter.until_true(old.object.gone, timeouts.scaled(run.subject.timeout_seconds))
            else:
                rehearse(cluster, written, manifest)
            made = cluster.create(manifest)
            self._lineage.add_companion(made.key, str(made.uid))
            self._made[position, name] = Companion(made, sample in name, values_in(manifest))

    def note_finalizers(self) -> None:
        """A sample is about to be created."""
        for each in self.all:
            if each.own_finalizers is None:
                each.own_finalizers = controller_finalizers(each.object.latest)

    def delete(self, which: Sequence[Companion]) -> list[Companion]:
        """Returns those that the API server let us delete."""
        for each in reversed(which):
            if each.object.live.holds(self._cluster.history.now):
                with tolerating(404, *_DENIED):
                    each.object.delete()
        return [each for each in which if not each.object.live.holds(self._cluster.history.now)]


def rehearse(cluster: Cluster, written: Json, manifest: Json) -> None:
    """Raise, with the file and the line, if the API server would refuse the manifest."""
    api = cluster.plane.api
    cluster.redactor.learn(manifest)
    with blaming(written):
        api.create(cluster.claimed(api.kind_of(manifest), manifest), **_DRY_RUN)
