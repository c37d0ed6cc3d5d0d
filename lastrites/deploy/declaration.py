"""A description made into a Subject and its Build, with every check that needs no cluster."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lastrites.deploy import sources
from lastrites.deploy.description.forms import Command, Words
from lastrites.deploy.description.schema import STANDARD_INPUT, Description
from lastrites.deploy.go_module import GoModule
from lastrites.deploy.pod.preparation import prepare
from lastrites.deploy.pod.spec import CONTROLLER_KINDS
from lastrites.deploy.samples import SampleFile, read_samples
from lastrites.errors import BadInput
from lastrites.kube.kinds import CRD, Json, dig
from lastrites.kube.manifests import Manifest
from lastrites.subject import Build, Choice, Outside, Program, Sandbox, Subject


@dataclass(frozen=True)
class Declaration:
    description: Description
    previous: Description | None = None
    # Manifests that the command has read for all its workers. A pipe cannot be read again.
    already_read: Mapping[Path, Sequence[Manifest]] = field(default_factory=dict)
    in_a_pytest_project: bool = False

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
        )

    @cached_property
    def samples(self) -> dict[str, SampleFile]:
        said = self.description
        return read_samples([said.folder / each for each in said.sample], said.kind)

    def with_sample(self, build: Build, name: str | Path) -> Build:
        """`name` is that of one of its own samples, or any file."""
        said = self.description
        file = self.samples.get(str(name)) or SampleFile.read(said.folder / name)
        crds = [] if said.is_installed_as_it_ships else _crds_in(build.manifests)
        sample = file.sample([dig(each, "spec", "names", "kind") for each in crds])
        before = build.previous
        if before and self.previous and self.previous.sample == said.sample:
            before = replace(before, samples=sample)
        return replace(
            build,
            samples=sample,
            changed_sample=self._variant("changed", said.changed_sample, sample[-1]),
            unready_sample=self._variant("unready", said.unready_sample, sample[-1]),
            previous=before,
        )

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
        manifests = module.read(said.name, choice, self._read) if module else self._read(folder)
        manifests += [crd for each in self.samples.values() for crd in each.crds]
        manifests = sources.in_namespace(manifests, said.namespace)
        build = Build(manifests=manifests, outside=Outside(said.inventory, said.fake, said.folder))
        build, *_ = [self.with_sample(build, name) for name in self.samples]  # so that all are checked now
        if choice.source == "installed":
            return replace(
                build, manifests=(), expects=[it["metadata"]["name"] for it in _crds_in(manifests)]
            )
        programs = self._programs(manifests, choice, folder)
        prepare(programs, manifests)
        return replace(
            build, programs=programs, flags=self._words(said.flags), previous=self._release_before()
        )

    def _release_before(self) -> Build | None:
        if not self.previous:
            return None
        before = replace(self, description=self.previous, previous=None)
        try:
            return before._obtain(before._usual_choice)
        except BadInput as error:
            raise BadInput(f"--upgrade-from {self.description.upgrade_from}: {error}") from None

    def _read(self, folder: Path) -> list[Json]:
        found: list[Json] = []
        for path in (manifests_path(folder, each) for each in self.description.manifests):
            found += self.already_read[path] if path in self.already_read else sources.read_install(path)
        return found + [each for name in self.description.crds for each in sources.read_crds(folder / name)]

    def _variant(self, which: str, name: str, sample: Json) -> list[Manifest]:
        """Nothing if it is meant for another of the samples."""
        if not name:
            return []
        file = SampleFile.read(self.description.folder / name, sample["kind"])
        if not file.has(file.kind):
            if any(file.has(each.sample()[-1]["kind"]) for each in self.samples.values()):
                return []
            raise BadInput(f"--{which}-sample {name} holds no {file.kind}, which is the sample's kind")
        objects = file.sample()
        if which == "changed" and objects[-1] | {"metadata": {}} == sample | {"metadata": {}}:
            raise BadInput(f"the {file.kind} in {name} is the same as the sample, apart from its metadata")
        return objects

    def _programs(self, manifests: Sequence[Json], choice: Choice, folder: Path) -> list[Program]:
        said, workloads, confinement = self.description, self._workloads(manifests), self._sandbox()
        return [
            Program(
                said.name if len(workloads) == 1 else wanted,
                self._command(said.command.get(wanted), choice, folder),
                said.env,
                folder,
                ready=said.ready,
                deployment=workload,
                sandbox=confinement,
            )
            for wanted, workload in workloads.items()
        ]

    def _sandbox(self) -> Sandbox:
        said = self.description
        for each in said.mount:
            if not (said.folder / each).exists():
                raise BadInput(f"--mount {each}: there is no such file or folder")
        return Sandbox(
            enabled=not said.no_sandbox,
            variables=said.pass_env,
            paths=[Path(os.path.normpath(said.folder / each)) for each in said.mount],
            open_ports=said.open_network or said.open_ports,
            outside=said.outside,
            images={
                old: str(said.folder / new) if (said.folder / new).exists() else new
                for old, new in said.image.items()
            },
        )

    def _workloads(self, manifests: Sequence[Json]) -> Mapping[str, Json | None]:
        """The one that each command stands for. With no command, all run."""
        said = self.description
        if not said.is_installed_as_it_ships:
            if not said.command:
                raise BadInput("with no manifests there is no image to run: give the command with --run")
            return dict.fromkeys(said.command)
        named = workloads_in(manifests)
        if not named:
            raise BadInput(
                f"there is no Deployment in {', '.join(filter(None, (said.chart, *said.manifests)))}. "
                "Give the manifests that install the operator, such as config/default"
            )
        choices = f"Give a command for each one to run, as --run DEPLOYMENT=COMMAND: {', '.join(named)}"
        if "" in said.command and len(named) > 1:
            raise BadInput(f"the manifests have {len(named)} Deployments. {choices}")
        if unknown := said.command.keys() - {"", *named}:
            raise BadInput(f"the manifests have no Deployment {min(unknown)}. {choices}")
        chosen = {wanted: named[wanted or next(iter(named))] for wanted in said.command} or named
        for workload in chosen.values():
            if not dig(workload, "spec", "template", "spec", "containers"):
                raise BadInput(f"the {workload['kind']} {workload['metadata']['name']} has no container")
        return chosen

    def _command(self, command: Command | None, choice: Choice, folder: Path) -> tuple[str, ...]:
        name = self.description.name
        if choice.source == "executable":
            return (str(choice.path),)
        if command is None:
            return ()
        if isinstance(command, GoModule):
            return (str(command.program(name, choice)),)
        program, *arguments = self._words(command) or [""]
        if not program:
            raise BadInput(f"the command of {name} is empty")
        # pytest may run from the project's virtual environment, although that was never activated.
        paths = [(os.environ | self.description.env).get("PATH", ""), str(Path(sys.executable).parent)]
        path = os.pathsep.join(reversed(paths) if self.in_a_pytest_project else paths)
        file = folder / os.path.expanduser(program)  # noqa: PTH111
        found = shutil.which(file) if os.sep in program else shutil.which(program, path=path)
        if not found:
            where = f"an executable in {folder}" if os.sep in program else "on the PATH"
            raise BadInput(f"cannot start {name}: {program} is not {where}")
        return (str(Path(found).absolute()), *arguments)

    def _words(self, words: Words) -> tuple[str, ...]:
        if isinstance(words, Path):
            return (str(self.description.folder / words),)
        return tuple(shlex.split(words) if isinstance(words, str) else map(str, words))


def manifests_path(folder: Path, name: str) -> Path:
    return Path(name) if name == STANDARD_INPUT else folder / name


def workloads_in(manifests: Sequence[Json]) -> dict[str, Json]:
    return {each["metadata"].get("name", ""): each for each in manifests if each["kind"] in CONTROLLER_KINDS}


def _crds_in(manifests: Sequence[Json]) -> list[Json]:
    return [each for each in manifests if each["kind"] == CRD.name]
