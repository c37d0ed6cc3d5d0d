"""A description made into a Subject and its Build, with every check that needs no cluster."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lastrites.deploy import sources
from lastrites.deploy.chart import Capabilities, Chart, Rendering
from lastrites.deploy.declared_programs import Programs, split
from lastrites.deploy.description.schema import STANDARD_INPUT, Description
from lastrites.deploy.go_module import GoModule
from lastrites.deploy.pod.preparation import prepare
from lastrites.deploy.samples import SampleFile, read_samples
from lastrites.errors import BadInput
from lastrites.kube.api import Api
from lastrites.kube.kinds import CRD, Json, dig
from lastrites.kube.manifests import Manifest
from lastrites.subject import Build, Choice, Outside, Subject


@dataclass(frozen=True)
class Declaration:
    description: Description
    previous: Description | None = None
    # Manifests that the command has read for all its workers. A pipe cannot be read again.
    already_read: Mapping[Path, Sequence[Manifest]] = field(default_factory=dict)
    in_a_pytest_project: bool = False
    inherited_swaps: Collection[str] = ()

    def subject(self) -> Subject:
        said, module = self.description, self._module
        full = said.is_installed_as_it_ships if said.full_cluster is None else said.full_cluster
        return Subject(
            said.name,
            self._obtain,
            self._usual_choice,
            said.quiet_seconds,
            said.retry_seconds,
            said.timeout_seconds,
            module=module.path if module else None,
            builtin_controllers="full" if full else "small",
            reconciled=said.reconciled,
            keeps=said.keeps,
            accepted=said.accept,
            sample_names=lambda: self.samples,
            with_sample=self.with_sample,
        )

    @cached_property
    def samples(self) -> dict[str, SampleFile]:
        said = self.description
        return read_samples([said.folder / each for each in said.sample], said.kind)

    def with_sample(self, build: Build, name: str | Path) -> Build:
        """`name` is that of one of its own samples, or any file."""
        said = self.description
        file = self.samples.get(str(name)) or SampleFile.read(said.folder / name)
        sample = self._sample_in(file, build)
        before = build.previous
        if before and self.previous and self.previous.sample == said.sample:
            before = replace(before, samples=sample)
        return replace(
            build,
            samples=sample,
            sample_namespace=file.namespace_of(sample[-1]),
            changed_sample=self._variant("changed", said.changed_sample, sample[-1], build),
            unready_sample=self._variant("unready", said.unready_sample, sample[-1], build),
            previous=before,
        )

    def kinds_left_out(self, build: Build) -> list[str]:
        """The operator's own kinds that its sample files have, but never as the sample."""
        own = set() if self.description.kind else _own_kinds(build) - self._judged_kinds(build)
        return list(
            dict.fromkeys(kind for file in self.samples.values() for kind in file.kinds if kind in own)
        )

    def _judged_kinds(self, build: Build) -> set[str]:
        return {self._sample_in(each, build)[-1]["kind"] for each in self.samples.values()}

    def _sample_in(self, file: SampleFile, build: Build) -> list[Manifest]:
        is_last = self.description.is_installed_as_it_ships and not file.ends_with_a_supporting_object
        return file.sample(() if is_last else _own_kinds(build))

    @property
    def _module(self) -> GoModule | None:
        """The one whose releases are the subject's, and whose source has its manifests."""
        commands = self.description.command.values()
        return next((each for each in commands if isinstance(each, GoModule) and each.path), None)

    @property
    def _usual_choice(self) -> Choice:
        module = self._module
        return Choice("release", module.release) if module else Choice("folder", path=self.description.folder)

    def _obtain(self, choice: Choice) -> Build:
        said, module = self.description, self._module
        if choice.source == "release" and not module:
            raise BadInput(
                f"{said.name} has no release {choice.version} that lastrites could fetch. "
                "Give a source folder, an executable or `installed`"
            )
        folder = choice.path if choice.source == "folder" and choice.path else said.folder
        written = module.read(said.name, choice, self._read) if module else self._read(folder)
        written += [crd for each in self.samples.values() for crd in each.crds]
        chart = Chart(said, module.source(choice) if module else folder) if said.chart else None
        preview = chart.preview() if chart else Rendering()
        written = sources.in_namespace(written, said.namespace, preview.manifests)
        build = Build(
            manifests=[*preview.manifests, *written],
            hooks=preview.hooks,
            flags=split(said.flags, said.folder),
            outside=Outside(said.inventory, said.fake, said.folder),
        )
        build, *_ = [self.with_sample(build, name) for name in self.samples]  # so that all are checked now
        crds = _crds_in(build)
        if choice.source == "installed":
            expects = [each["metadata"]["name"] for each in crds]
            return replace(build, manifests=(), hooks=(), flags=(), expects=expects)
        said = replace(said, image=self._swaps_for(build))
        programs = Programs.built(said, choice, folder, in_a_pytest_project=self.in_a_pytest_project)

        def with_chart(rendering: Rendering) -> Build:
            manifests = [*rendering.manifests, *written]
            running = programs.among(manifests)
            prepare(running, manifests, rendering.hooks)
            return replace(build, programs=running, manifests=manifests, hooks=rendering.hooks)

        def for_cluster(api: Api, is_upgrade: bool = False) -> Build:
            assert chart
            cluster = Capabilities.of(api, apart_from={dig(each, "spec", "group") for each in crds})
            return with_chart(chart.render(cluster, is_upgrade=is_upgrade))

        return replace(
            with_chart(preview), for_cluster=for_cluster if chart else None, previous=self._release_before()
        )

    def _swaps_for(self, build: Build) -> dict[str, str]:
        """Of those that it has from the next release, only the ones whose image it has too."""
        swaps = self.description.image
        text = json.dumps([build.manifests, build.hooks]) if self.inherited_swaps else ""
        return {old: new for old, new in swaps.items() if old not in self.inherited_swaps or old in text}

    def _release_before(self) -> Build | None:
        if not self.previous:
            return None
        before = replace(
            self, description=self.previous, previous=None, inherited_swaps=self.description.image
        )
        try:
            return before._obtain(before._usual_choice)
        except BadInput as error:
            raise BadInput(f"--upgrade-from {self.description.upgrade_from}: {error}") from None

    def _read(self, folder: Path) -> list[Json]:
        found: list[Json] = []
        for path in (manifests_path(folder, each) for each in self.description.manifests):
            found += self.already_read[path] if path in self.already_read else sources.read_install(path)
        return found + [each for name in self.description.crds for each in sources.read_crds(folder / name)]

    def _variant(self, which: str, name: str, sample: Json, build: Build) -> list[Manifest]:
        """Nothing if it is meant for another of the samples."""
        if not name:
            return []
        file = SampleFile.read(self.description.folder / name, sample["kind"])
        if not file.has(file.kind):
            if any(map(file.has, self._judged_kinds(build))):
                return []
            raise BadInput(f"--{which}-sample {name} holds no {file.kind}, which is the sample's kind")
        objects = file.sample()
        if which == "changed" and _nameless(objects[-1]) == _nameless(sample):
            raise BadInput(f"the {file.kind} in {name} is the same as the sample, apart from its name")
        return objects


def manifests_path(folder: Path, name: str) -> Path:
    return Path(name) if name == STANDARD_INPUT else folder / name


def _nameless(manifest: Json) -> Json:
    return manifest | {"metadata": [dig(manifest, "metadata", each) for each in ("labels", "annotations")]}


def _crds_in(build: Build) -> list[Json]:
    return [each for each in (*build.manifests, *build.hooks) if each["kind"] == CRD.name]


def _own_kinds(build: Build) -> set[str]:
    return {dig(each, "spec", "names", "kind") for each in _crds_in(build)}
