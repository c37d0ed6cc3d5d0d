"""What a user says about their controller, and the checks of it that need no cluster."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.kube.kinds import CRD, NAMESPACE, dig
from lastrites.kube.manifests import Manifest, read_manifests
from lastrites.scenario.conditions import Condition
from lastrites.scenario.objects import Object
from lastrites.subject import Build, Choice, Footprint

Words = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Files:
    folder: Path  # the controller's working folder
    crds: list[Manifest]
    sample: Manifest
    companions: list[Manifest]  # the sample file's other objects, such as a Secret that the sample names


@dataclass(frozen=True)
class Declaration:
    name: str
    folder: Path
    command: Words
    flags: Words
    env: Mapping[str, str]
    crds: Sequence[str | Path]
    sample: str | Path
    ready: str | Callable[[], object] | None
    reconciled: Callable[[Object], Condition] | None
    keeps: Sequence[str]
    timeout_seconds: float

    def obtain(self, choice: Choice) -> Build:
        if choice.source == "release":
            raise BadInput(
                f"{self.name} has no release {choice.version} that lastrites could fetch. "
                "Give a source folder, an executable or `installed`"
            )
        folder = choice.path if choice.source == "folder" and choice.path else self.folder
        files = self._files(folder)
        if choice.source == "installed":
            return Build(details=files)
        command = (str(choice.path),) if choice.source == "executable" else self._command(folder)
        return Build(command, self._words("flags", self.flags), files)

    def _command(self, folder: Path) -> tuple[str, ...]:
        program, *arguments = self._words("command", self.command) or [""]
        if not program:
            raise BadInput(f"the command of {self.name} is empty")
        # pytest may run from a virtual environment that was never activated.
        path = os.pathsep.join([str(Path(sys.executable).parent), (os.environ | self.env).get("PATH", "")])
        found = shutil.which(folder / program) if os.sep in program else shutil.which(program, path=path)
        if not found:
            where = f"an executable in {folder}" if os.sep in program else "on the PATH"
            raise BadInput(f"cannot start {self.name}: {program} is not {where}")
        return (str(Path(found).absolute()), *arguments)

    def _words(self, what: str, words: Words) -> tuple[str, ...]:
        if isinstance(words, Path):
            return (str(self.folder / words),)
        try:
            return tuple(shlex.split(words) if isinstance(words, str) else map(str, words))
        except ValueError as error:
            raise BadInput(f"the {what} of {self.name}: {error}") from None

    def _files(self, folder: Path) -> Files:
        crds = [each for name in self.crds for each in _crds(folder / name)]
        path = self.folder / self.sample
        # Everything goes into the scenario's own namespace.
        objects = [each for each in read_manifests(path) if each["kind"] != NAMESPACE.name]
        crds += [each for each in objects if each["kind"] == CRD.name]
        objects = [each for each in objects if each["kind"] != CRD.name]
        if not objects:
            raise BadInput(f"{path} holds no object to use as the sample")
        own_kinds = [dig(crd, "spec", "names", "kind") for crd in crds]
        sample = ([each for each in objects if each["kind"] in own_kinds] or objects)[-1]
        return Files(folder, crds, sample, [each for each in objects if each is not sample])


def footprint(build: Build) -> Footprint:
    crds = build.details.crds
    return (
        Footprint(installs=crds)
        if build.command
        else Footprint(expects=[crd["metadata"]["name"] for crd in crds])
    )


def _crds(path: Path) -> list[Manifest]:
    found = [each for file in _yaml_files(path) for each in read_manifests(file)]
    for each in found:
        if each["kind"] != CRD.name:
            raise BadInput(f"{each.origin}: crds= takes only CustomResourceDefinitions, not a {each['kind']}")
        if not each["metadata"].get("name"):
            raise BadInput(f"{each.origin}: the {CRD.name} has no metadata.name")
    if not found:
        raise BadInput(f"{path} holds no CustomResourceDefinition")
    return found


def _yaml_files(path: Path) -> Iterable[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        each
        for each in path.iterdir()
        if each.suffix in (".yaml", ".yml", ".json") and not each.name.startswith((".", "kustomiz"))
    )
