"""The other objects in a sample's file: those that it refers to, and that are created first."""

from collections.abc import Sequence
from dataclasses import dataclass

from lastrites import timeouts
from lastrites.contract.template import Template, values_in
from lastrites.facts.objects import controller_finalizers
from lastrites.facts.ownership import Ownership
from lastrites.history.entries import Write
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import NAMESPACE, Json
from lastrites.kube.manifests import blaming
from lastrites.names import OWNER_LABEL, SCENARIO
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.objects import Object

_DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}  # as kubectl does, refuse a misspelt field
DENIED = (400, 403, 409, 422)  # as a webhook answers


@dataclass
class Referent:
    object: Object
    is_private: bool  # it is named after one sample, and so may go with it
    values: set[str]
    own_finalizers: set[str] | None = None  # those that it had before any sample came

    @property
    def is_live(self) -> bool:
        return self.object.live.holds(self.object.cluster.history.now)

    @property
    def was_deleted_by_the_scenario(self) -> bool:
        history, key = self.object.cluster.history, self.object.key
        born = next(each.index for each in history.revisions(key) if each.uid == self.object.uid)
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


class Referents:
    """One with `{name}` in its name is made for each sample, and any other once."""

    def __init__(self, cluster: Cluster, ownership: Ownership) -> None:
        self._cluster, self._ownership = cluster, ownership
        self._made: dict[object, Referent] = {}

    @property
    def all(self) -> list[Referent]:
        return list(self._made.values())

    def provide(self, template: Template, sample: str, *, again: bool = False) -> None:
        """Create those that the sample lacks. Only `again` brings back a shared one that was deleted."""
        cluster, run = self._cluster, self._cluster.run
        self._mark_namespace(template, sample)
        for written in template.referents:
            manifest = template.filled(written, sample)
            name = manifest["metadata"].get("name") or manifest["metadata"].get("generateName", "")
            key = cluster.recorder.key(cluster.api.kind_of(manifest), name, template.namespace)
            old = self._made.get(key)
            if old and (old.is_live or not (again or old.is_private)):
                continue
            if old:
                run.waiter.until_true(old.object.gone, timeouts.scaled(run.subject.timeout_seconds))
            else:
                rehearse(cluster, written, manifest, template.namespace)
            made = cluster.create(manifest, namespace=template.namespace)
            self._ownership.add_referent(made.key, str(made.uid))
            self._made[key] = Referent(made, sample in name, values_in(manifest))
            if manifest.get("status"):  # it stands for the work of a controller that is not run
                with tolerating(404):  # without the subresource, it was created with its status
                    made.patch({"status": manifest["status"]}, "status")

    def note_finalizers(self) -> None:
        """A sample is about to be created."""
        for each in self.all:
            if each.own_finalizers is None:
                each.own_finalizers = controller_finalizers(each.object.latest)

    def users_of(self, names: set[str]) -> list[Referent]:
        """Those that name one of these samples in turn."""
        return [each for each in self.all if each.values & names]

    def delete(self, which: Sequence[Referent]) -> list[Referent]:
        """Returns those that the API server let us delete."""
        for each in reversed(which):
            if each.is_live:
                with tolerating(404, *DENIED):
                    each.object.delete()
        return [each for each in which if not each.is_live]

    def _mark_namespace(self, template: Template, sample: str) -> None:
        cluster, metadata = self._cluster, template.filled(template.namespace_metadata, sample)
        found = cluster.plane.api.get(NAMESPACE, template.namespace) if metadata else None
        if found and cluster.plane.may_remove(found):
            metadata.get("labels", {}).pop(OWNER_LABEL, None)
            cluster.api.patch(NAMESPACE, template.namespace, {"metadata": metadata})


def rehearse(cluster: Cluster, written: Json, manifest: Json, namespace: str) -> None:
    """Raise, with the file and the line, if the API server would refuse the manifest."""
    api = cluster.plane.api
    cluster.redactor.learn(manifest)
    with blaming(written):
        api.create(cluster.claimed(api.kind_of(manifest), manifest, namespace), **_DRY_RUN)
