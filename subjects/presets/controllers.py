"""Starts the synchronizer and each seed's preset controller: the model, or a user's executable."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fakes.presets import MODELLED_VERSION
from lastrites import Controller, bundle
from lastrites.backends.plane import Plane
from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.kube.manifests import load_manifests
from lastrites.scenario.stage import Stage
from lastrites.subject import Build, Choice, Footprint

_MODEL = (sys.executable, "-P", "-m", "fakes.presets")


def obtain(choice: Choice) -> Build:
    if choice.source == "installed":
        return Build()
    if choice.source == "executable":
        return Build((str(choice.path),))
    if choice.source == "release" and choice.version == MODELLED_VERSION:
        return Build(_MODEL)
    raise BadInput(
        f"presets cannot be built from {choice.path or choice.version}: lastrites has only a model of KKP "
        f"{MODELLED_VERSION}. Give an executable, or `installed` for a real KKP"
    )


def footprint(build: Build) -> Footprint:
    if build.command:
        return Footprint(installs=_crds())
    return Footprint(expects=[crd["metadata"]["name"] for crd in _crds()])


def _crds() -> list[Json]:
    return load_manifests(bundle.ROOT / "crds" / "presets.yaml")


@dataclass(frozen=True)
class Controllers:
    synchronizer: Controller
    seeds: dict[str, Controller]  # by place

    def __iter__(self) -> Iterator[Controller]:
        return iter([self.synchronizer, *self.seeds.values()])


@contextmanager
def make_controllers(stage: Stage, planes: list[Plane]) -> Iterator[Controllers]:
    """The first plane is the master, which is a seed as well."""
    build = stage.build
    if build.command:
        for plane in planes:
            plane.install_crds(_crds())

    def controller(name: str, role: str, reaches: list[Plane]) -> Controller:
        kubeconfigs: list[Path] = [plane.proxy.kubeconfig(name) for plane in reaches]
        path = os.pathsep.join(filter(None, [str(bundle.ROOT), os.environ.get("PYTHONPATH")]))
        return Controller(
            name,
            [*build.command, role, *kubeconfigs, *build.flags] if build.command else (),
            stage.lab.tap,
            ready=lambda: "presets" in reaches[0].proxy.watched_by(name),
            env={"PYTHONPATH": path, "TMPDIR": str(stage.lab.workspace.path)},
        )

    names = {"cluster": "preset-controller", "seed": "preset-controller (seed)"}
    controllers = Controllers(
        controller("synchronizer", "synchronizer", [planes[0], *planes]),
        {plane.place: controller(names[plane.place], "seed", [plane]) for plane in planes},
    )
    with ExitStack() as stopping:
        for each in controllers:
            stopping.callback(each.kill)
        yield controllers
