"""The programs of a description: which of its workloads run, and as what."""

import copy
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lastrites.deploy.description.forms import Words
from lastrites.deploy.description.schema import Description
from lastrites.deploy.go_module import GoModule
from lastrites.deploy.pod.spec import CONTROLLER_KINDS, DEFAULT_CONTAINER, Pod
from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.subject import Choice, Program, Sandbox


@dataclass(frozen=True)
class Programs:
    said: Description
    folder: Path
    commands: Mapping[str, tuple[str, ...]]  # by WORKLOAD or WORKLOAD/CONTAINER; "" is the only workload

    @classmethod
    def built(
        cls, said: Description, choice: Choice, folder: Path, *, in_a_pytest_project: bool
    ) -> "Programs":
        if choice.source == "executable":
            return cls(said, folder, dict.fromkeys(said.command or [""], (str(choice.path),)))
        # pytest may run from the project's virtual environment, although that was never activated.
        paths = [(os.environ | said.env).get("PATH", ""), str(Path(sys.executable).parent)]
        path = os.pathsep.join(reversed(paths) if in_a_pytest_project else paths)
        commands = {
            name: (str(each.program(said.name, choice)),)
            if isinstance(each, GoModule)
            else _located(said.name, split(each, said.folder), folder, path)
            for name, each in said.command.items()
        }
        return cls(said, folder, commands)

    def among(self, manifests: Sequence[Json]) -> list[Program]:
        said, workloads, sandbox = self.said, self._workloads(manifests), self._sandbox()
        return [
            Program(
                said.name if len(workloads) == 1 else wanted.partition("/")[0],
                self.commands.get(wanted, ()),
                said.env,
                self.folder,
                ready=said.ready,
                deployment=workload,
                sandbox=sandbox,
            )
            for wanted, workload in workloads.items()
        ]

    def _sandbox(self) -> Sandbox:
        said = self.said
        for each in said.mount:
            if not (said.folder / each).exists():
                raise BadInput(f"--mount {each}: there is no such file or folder")
        files = {
            old: str(said.folder / new) for old, new in said.image.items() if (said.folder / new).exists()
        }
        return Sandbox(
            enabled=not said.no_sandbox,
            variables=said.pass_env,
            paths=[Path(os.path.normpath(said.folder / each)) for each in said.mount],
            open_ports=said.open_network or said.open_ports,
            outside=said.outside,
            images={**said.image, **files},
        )

    def _workloads(self, manifests: Sequence[Json]) -> Mapping[str, Json | None]:
        """The one that each command stands for. With no command, all run."""
        said = self.said
        if not said.is_installed_as_it_ships:
            if not self.commands:
                raise BadInput("with no manifests there is no image to run: give the command with --run")
            return dict.fromkeys(self.commands)
        named = workloads_in(manifests)
        if not named:
            raise BadInput(
                f"there is no Deployment in {', '.join(filter(None, (said.chart, *said.manifests)))}. "
                "Give the manifests that install the operator, such as config/default"
            )
        choices = f"Give a command for each one to run, as --run DEPLOYMENT=COMMAND: {', '.join(named)}"
        if "" in self.commands and len(named) > 1:
            raise BadInput(f"the manifests have {len(named)} Deployments. {choices}")
        chosen = {}
        for wanted in self.commands or named:
            name, _, container = (wanted or next(iter(named))).partition("/")
            if name not in named:
                raise BadInput(f"the manifests have no Deployment {name}. {choices}")
            chosen[wanted] = _with_main_container(named[name], container)
        return chosen


def workloads_in(manifests: Sequence[Json]) -> dict[str, Json]:
    return {each["metadata"].get("name", ""): each for each in manifests if each["kind"] in CONTROLLER_KINDS}


def split(words: Words, folder: Path) -> tuple[str, ...]:
    if isinstance(words, Path):
        return (str(folder / words),)
    return tuple(shlex.split(words) if isinstance(words, str) else map(str, words))


def _with_main_container(workload: Json, container: str) -> Json:
    title = f"the {workload['kind']} {workload['metadata']['name']}"
    if not (names := [each.get("name") for each in Pod(workload).containers]):
        raise BadInput(f"{title} has no container")
    if not container:
        return workload
    if container not in names:
        raise BadInput(f"{title} has no container {container}. It has: {', '.join(map(str, names))}")
    workload = copy.deepcopy(workload)
    template = workload["spec"]["template"]
    metadata = template["metadata"] = template.get("metadata") or {}
    metadata["annotations"] = (metadata.get("annotations") or {}) | {DEFAULT_CONTAINER: container}
    return workload


def _located(subject: str, words: Sequence[str], folder: Path, path: str) -> tuple[str, ...]:
    program, *arguments = words or [""]
    if not program:
        raise BadInput(f"the command of {subject} is empty")
    file = folder / os.path.expanduser(program)  # noqa: PTH111
    if not (found := shutil.which(file) if os.sep in program else shutil.which(program, path=path)):
        where = f"an executable in {folder}" if os.sep in program else "on the PATH"
        raise BadInput(f"cannot start {subject}: {program} is not {where}")
    return (str(Path(found).absolute()), *arguments)
