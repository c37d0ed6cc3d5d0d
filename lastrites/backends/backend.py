"""A source of control planes."""

from abc import ABC, abstractmethod
from pathlib import Path

from lastrites.backends.plane import Plane
from lastrites.history.history import Tap
from lastrites.settings import Settings


class Backend(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def prepare(self) -> str:
        """Fetch and check what is needed, before any scenario. Returns the Kubernetes version."""

    @abstractmethod
    def plane(self, place: str, folder: Path, tap: Tap) -> Plane:
        """A control plane that has not been started. `place` is `cluster` or `seed`."""

    @property
    def has_seed(self) -> bool:
        return True
