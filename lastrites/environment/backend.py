"""A source of control planes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from lastrites.environment.control_plane import ControlPlane
from lastrites.host.workspace import Workspace
from lastrites.settings import Settings
from lastrites.subject import Build, Subject


class Backend(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.builds: Mapping[Subject, Build] = {}

    @abstractmethod
    def prepare(self) -> str:
        """Fetch and check what is needed, before any scenario. Returns the Kubernetes version."""

    @abstractmethod
    def plane(self, cluster: str, folder: Path) -> ControlPlane:
        """The control plane of the cluster with this name, not yet started."""

    def open(self, builds: Mapping[Subject, Build], workspace: Workspace) -> str | None:
        """Reach the clusters, and refuse subjects that would harm them.

        Returns the Kubernetes version, if it is known better now.
        """
        self.builds = builds
        return None

    def admit(self, subject: Subject) -> None:  # noqa: B027
        """Refuse a scenario whose subject has become harmful since `open`."""

    def close(self) -> None:  # noqa: B027
        """Called once every plane has been closed."""

    def offers(self, cluster: str) -> bool:
        """Whether there can be a cluster of this name."""
        return True

    def builds_in(self, cluster: str) -> dict[Subject, Build]:
        return {subject: build for subject, build in self.builds.items() if cluster in subject.clusters}
