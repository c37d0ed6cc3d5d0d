"""The back end that needs no container engine."""

from pathlib import Path

from lastrites.environment.backend import Backend
from lastrites.environment.control_plane import ControlPlane
from lastrites.environment.embedded.control_plane import EmbeddedControlPlane
from lastrites.environment.embedded.programs import Programs
from lastrites.kube.kinds import CRD, dig


class Embedded(Backend):
    def prepare(self) -> str:
        self._programs = Programs.fetch(self.settings.kubernetes)
        return self._programs.version

    def plane(self, cluster: str, folder: Path) -> ControlPlane:
        installs = [each for build in self.builds_in(cluster).values() for each in build.manifests]
        # A CRD with a conversion webhook has to wait until its subject knows where that listens.
        installs = [each for each in installs if not dig(each, "spec", "conversion", "webhook")]
        crds = {each["metadata"]["name"]: each for each in installs if each["kind"] == CRD.name}
        return EmbeddedControlPlane(cluster, folder, self._programs, list(crds.values()))
