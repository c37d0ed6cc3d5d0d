"""The samples of one scenario, and whose everything else is."""

from collections.abc import Collection

from lastrites.contract.referents import Referents
from lastrites.contract.sample import Sample
from lastrites.contract.template import Template, at_work, change_between, values_in
from lastrites.facts.ownership import Ownership
from lastrites.kube.kinds import Json
from lastrites.scenario.cluster import Cluster


class Samples:
    def __init__(self, cluster: Cluster, actors: Collection[str]) -> None:
        self.all: list[Sample] = []  # without the canaries
        self.actors, self.ownership = actors, Ownership(cluster.history, actors)
        self.cluster, self.referents = cluster, Referents(cluster, self.ownership)

    @property
    def at_issue(self) -> list[Sample]:
        """The latest, and any other that is still there."""
        return [each for each in self.all if each is self.all[-1] or not each.last_revision.deleted]

    def submit(self, name: str, template: Template, *, again: bool = False) -> Sample:
        """`again` first makes anew any referent that has gone since the last sample."""
        cluster = self.cluster
        with cluster.history.claims.aside():
            self.referents.provide(template, name, again=again)
            self.referents.note_finalizers()
            manifest = template.named(name)
            key = cluster.recorder.key(cluster.api.kind_of(manifest), name, template.namespace)
            self.ownership.expect(key, values_in(manifest))
            since, made = cluster.history.now, cluster.create(at_work(manifest), namespace=template.namespace)
        sample = Sample(made, template, since, self.ownership, cluster.run.subject.keeps)
        if not sample.revisions[0].canary:
            self.all.append(sample)
        return sample

    def change(self, sample: Sample, template: Template) -> None:
        self.referents.provide(template, sample.name)
        manifest = template.named(sample.name)
        self.ownership.expect(sample.key, values_in(manifest))
        sample.patch(change_between(at_work(sample.template.named(sample.name)), at_work(manifest)))
        sample.template = template

    def tested(self) -> Json | None:
        """For the verdict: the first to be deleted."""
        deleted = {deletion.index: each for each in self.all if (deletion := each.deletion)}
        sample = deleted[min(deleted)] if deleted else next(iter(self.all), None)
        return sample.summary() if sample else None
