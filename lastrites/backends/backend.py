"""A source of control planes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from lastrites.backends.plane import Plane
from lastrites.history.history import Tap
from lastrites.host.workspace import Workspace
from lastrites.settings import Settings
from lastrites.subject import Footprint


class Backend(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def prepare(self) -> str:
        """Fetch and check what is needed, before any scenario. Returns the Kubernetes version."""

    @abstractmethod
    def plane(self, place: str, folder: Path, tap: Tap) -> Plane:
        """A control plane that has not been started. `place` is `cluster` or `seed`."""

    def open(self, footprints: Mapping[str, Mapping[str, Footprint]], workspace: Workspace) -> str | None:
        """Reach the clusters, and refuse subjects that would harm them. `footprints` is by place and subject.

        Returns the Kubernetes version, if it is known better now.
        """
        return None

    def admit(self, subject: str) -> None:  # noqa: B027
        """Refuse a scenario whose subject has become harmful since `open`."""

    def close(self) -> None:  # noqa: B027
        """Called once every plane has been closed."""

    @property
    def has_seed(self) -> bool:
        return True
