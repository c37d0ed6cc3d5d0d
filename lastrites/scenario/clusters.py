"""The clusters of one scenario. It has a namespace in each that it uses, and records what happens there."""

from collections.abc import Callable

from lastrites.environment.control_plane import ControlPlane
from lastrites.environment.environment import Environment
from lastrites.environment.setup import ClusterSetup
from lastrites.names import MAIN_CLUSTER
from lastrites.scenario.recorder import Recorder


class Clusters:
    def __init__(
        self, environment: Environment, setup: ClusterSetup, join: Callable[[ControlPlane], Recorder]
    ) -> None:
        self.environment, self.setup, self._join = environment, setup, join
        self.recorders: dict[str, Recorder] = {}  # by the cluster's name
        self.catch_up_outside: Callable[[], None] = lambda: None

    def recorder(self, name: str = MAIN_CLUSTER) -> Recorder:
        """The first call gives the scenario its namespace in that cluster."""
        if name not in self.recorders:
            self.recorders[name] = self._join(self.environment.plane(name))
            self.recorders[name].begin()
        return self.recorders[name]

    def catch_up(self) -> None:
        """Return once the history has all that the API servers and the inventory had when this was called."""
        for recorder in self.recorders.values():
            recorder.catch_up()
        self.catch_up_outside()
