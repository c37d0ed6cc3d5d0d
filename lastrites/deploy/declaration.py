"""What a user says about their controller, made into a Build with every check that needs no cluster."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lastrites.deploy import sources
from lastrites.deploy.go_module import GoModule
from lastrites.deploy.pod.program import lacks
from lastrites.deploy.pod.spec import Pod
from lastrites.errors import BadInput
from lastrites.host import sandbox
from lastrites.kube.kinds import CRD, DEPLOYMENT, SECRET, Json, dig, name_and_namespace
from lastrites.kube.manifests import read_manifests
from lastrites.subject import Build, Choice, Program, Sandbox

Words = str | Path | Sequence[str | Path]
Command = Words | GoModule


@dataclass(frozen=True)
class Declaration:
    name: str
    folder: Path
    commands: Mapping[str, Command]  # by Deployment; "" stands for the only one, or for none
    flags: Words
    env: Mapping[str, str]
    manifests: Sequence[str | Path]
    crds: Sequence[str | Path]
    sample: str | Path
    kind: str | None
    ready: str | Callable[[], object] | None
    open_ports: Collection[int] | Literal[True]

    @property
    def module(self) -> GoModule | None:
        """The one whose releases are the subject's, and whose source has its manifests."""
        return next(
            (each for each in self.commands.values() if isinstance(each, GoModule) and each.path), None
        )

    def obtain(self, choice: Choice) -> Build:
        if choice.source == "release" and not self.module:
            raise BadInput(
                f"{self.name} has no release {choice.version} that lastrites could fetch. "
                "Give a source folder, an executable or `installed`"
            )
        folder = choice.path if choice.source == "folder" and choice.path else self.folder
        manifests = self.module.read(self.name, choice, self._read) if self.module else self._read(folder)
        manifests += [
            sources.as_new(each)
            for each in read_manifests(self.folder / self.sample)
            if each["kind"] == CRD.name
        ]
        crds = [each for each in manifests if each["kind"] == CRD.name]
        own_kinds = [] if self.manifests else [dig(crd, "spec", "names", "kind") for crd in crds]
        samples = sources.read_samples(self.folder / self.sample, self.kind, own_kinds)
        if choice.source == "installed":
            return Build(expects=[crd["metadata"]["name"] for crd in crds], samples=samples)
        programs = [
            Program(
                self.name if len(self.commands) == 1 else wanted,
                self._command(self.commands[wanted], choice, folder),
                self.env,
                folder,
                ready=self.ready,
                deployment=deployment,
                sandbox=Sandbox(open_ports=self.open_ports),
            )
            for wanted, deployment in self._deployments(manifests).items()
        ]
        if self.manifests:
            sandbox.obstacle()  # so that bubblewrap is fetched with the other tools
        return Build(programs, manifests, self._words("flags", self.flags), samples=samples)

    def _read(self, folder: Path) -> list[Json]:
        found: list[Json] = [each for name in self.manifests for each in sources.read_install(folder / name)]
        return found + [each for name in self.crds for each in sources.read_crds(folder / name)]

    def _deployments(self, manifests: Sequence[Json]) -> dict[str, Json | None]:
        """The one that each command stands for."""
        if not self.manifests:
            return dict.fromkeys(self.commands)
        named = {each["metadata"]["name"]: each for each in manifests if each["kind"] == DEPLOYMENT.name}
        if not named:
            raise BadInput(
                f"there is no Deployment in {', '.join(map(str, self.manifests))}. "
                "Give the manifests that install the operator, such as config/default"
            )
        choices = f"Give a command for each one to run, as --run DEPLOYMENT=COMMAND: {', '.join(named)}"
        if "" in self.commands and len(named) > 1:
            raise BadInput(f"the manifests have {len(named)} Deployments. {choices}")
        if unknown := self.commands.keys() - {"", *named}:
            raise BadInput(f"the manifests have no Deployment {min(unknown)}. {choices}")
        chosen = {wanted: named[wanted or next(iter(named))] for wanted in self.commands}
        for deployment in chosen.values():
            if not dig(deployment, "spec", "template", "spec", "containers"):
                raise BadInput(f"the Deployment {deployment['metadata']['name']} has no container")
            if len(chosen) == 1:  # otherwise one may make what another needs
                _check_references(Pod(deployment), manifests)
        return dict(chosen)

    def _command(self, command: Command, choice: Choice, folder: Path) -> tuple[str, ...]:
        if choice.source == "executable":
            return (str(choice.path),)
        if isinstance(command, GoModule):
            return (str(command.program(self.name, choice)),)
        program, *arguments = self._words("command", command) or [""]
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


def _check_references(pod: Pod, manifests: Sequence[Json]) -> None:
    near = [each for each in manifests if name_and_namespace(each)[1] == pod.namespace]
    made = {(each["kind"], each["metadata"].get("name")) for each in near}
    made |= {(SECRET.name, dig(each, "spec", "secretName")) for each in near if each["kind"] == "Certificate"}
    for reference in pod.references:
        if not reference.optional and (reference.kind.name, reference.name) not in made | {
            ("ConfigMap", "kube-root-ca.crt")
        }:
            raise BadInput(lacks(pod, reference))
