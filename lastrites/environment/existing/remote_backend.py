"""For kind and an existing cluster alike: look before writing, and take away what was brought."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from lastrites.environment.backend import Backend
from lastrites.environment.control_plane import ControlPlane
from lastrites.environment.existing.control_plane import RemoteControlPlane
from lastrites.environment.existing.objections import bystanders, objections, replacements
from lastrites.environment.existing.remote import RemoteCluster
from lastrites.errors import BadInput
from lastrites.host.workspace import Workspace
from lastrites.names import MAIN_CLUSTER
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES, Build, Subject


class RemoteBackend(Backend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.closing = ExitStack()
        self._remotes: dict[str, RemoteCluster] = {}

    @abstractmethod
    def reach(self, names: Sequence[str], workspace: Workspace) -> dict[str, RemoteCluster]:
        """The clusters with these names."""

    def moved_in(self, cluster: str, remote: RemoteCluster) -> None:
        """Called once the cluster has passed every check and is this run's."""

    def open(self, builds: Mapping[Subject, Build], workspace: Workspace) -> str | None:
        self.builds, self._workspace = builds, workspace
        wanted = dict.fromkeys(
            [MAIN_CLUSTER, *(cluster for subject in builds for cluster in subject.clusters)]
        )
        self._open(list(filter(self.offers, wanted)))
        return self._remotes[MAIN_CLUSTER].version

    def admit(self, subject: Subject) -> None:
        for cluster, remote in self._remotes.items():
            if build := self.builds_in(cluster).get(subject):
                _refuse(remote, {subject.name: bystanders(remote.ownership, subject, build)})
                remote.fence.subject = subject.name
                remote.fence.subject_is_installed = not build.programs and subject is not KUBERNETES

    def plane(self, cluster: str, folder: Path) -> ControlPlane:
        if cluster not in self._remotes:
            self._open([cluster])
        return RemoteControlPlane(cluster, folder, self._remotes[cluster])

    def close(self) -> None:
        self.closing.close()

    def _open(self, names: Sequence[str]) -> None:
        remotes = self.reach(names, self._workspace)
        for cluster, remote in remotes.items():
            self.closing.callback(remote.close)
            wanted = self.settings.kubernetes
            if wanted and cluster == MAIN_CLUSTER and not f"{remote.version}.".startswith(f"{wanted}."):
                raise BadInput(f"--kubernetes is {wanted}, but {remote} runs {remote.version}")
            builds = self.builds_in(cluster).items()
            _refuse(
                remote,
                {
                    subject.name: objections(remote.api, remote.ownership, subject, build)
                    for subject, build in builds
                },
            )
        first_name: dict[str, str] = {}
        for cluster, remote in (self._remotes | remotes).items():
            if (
                first := first_name.setdefault(remote.system_namespace["metadata"]["uid"], cluster)
            ) != cluster:
                raise BadInput(
                    f"the kubeconfig for the {cluster} leads to the same cluster as that for the {first}"
                )
        for cluster, remote in remotes.items():
            if remote.move_in().notices:
                builds = self.builds_in(cluster).items()
                _refuse(remote, {subject.name: replacements(remote.api, build) for subject, build in builds})
            self.moved_in(cluster, remote)
            remote.prepare_for_a_kill()
        self._remotes |= remotes


def _refuse(remote: RemoteCluster, reasons: Mapping[str, Iterable[str]]) -> None:
    lines = [f"  {subject}: {each}" for subject, found in reasons.items() for each in found]
    if lines:
        advice = (
            "Leave that subject's scenarios out with -k, or use another cluster. "
            "--subject NAME=installed tests a controller that already runs there."
        )
        raise BadInput("\n".join([f"refusing to test in {remote}:", *lines, advice]))
