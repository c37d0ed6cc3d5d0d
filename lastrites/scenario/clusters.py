"""The clusters of one scenario. It has a namespace in each that it uses, and records what happens there."""

from collections.abc import Callable
from contextlib import ExitStack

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
        self._observing = ExitStack()

    def recorder(self, name: str = MAIN_CLUSTER) -> Recorder:
        """The first call gives the scenario its namespace in that cluster."""
        if name not in self.recorders:
            plane = self.environment.plane(name)
            recorder = self.recorders[name] = plane.proxy.observer = self._join(plane)
            self._observing.callback(setattr, plane.proxy, "observer", None)
            recorder.begin()
        return self.recorders[name]

    def catch_up(self) -> None:
        """Return once the history has all that the API servers had when this was called."""
        for recorder in self.recorders.values():
            recorder.catch_up()

    def stop_observing(self) -> None:
        self._observing.close()
