"""The cluster's own controllers, which are the subject of a scenario that asks for no other."""

from lastrites.environment.control_plane import Capability
from lastrites.history.conditions import Condition, occurred
from lastrites.history.entries import Log, Note
from lastrites.kube.kinds import CLUSTER_ROLE, Json
from lastrites.names import CONTROLLER_MANAGER, NOBODY
from lastrites.scenario.cluster import Cluster


def collector_canary(cluster: Cluster, name: str) -> Condition:
    # Cluster-scoped, so that it can be made while the scenario's namespace is terminating. It has no rules.
    return _collected(cluster, CLUSTER_ROLE.manifest(name), name)


def _collected(cluster: Cluster, manifest: Json, name: str) -> Condition:
    """Create it with an owner that never existed, so that the garbage collector must delete it."""
    owner = {
        "apiVersion": CLUSTER_ROLE.api_version,
        "kind": CLUSTER_ROLE.name,
        "name": f"{name}-owner",
        "uid": NOBODY,
    }
    return cluster.create(manifest | {"metadata": {"name": name, "ownerReferences": [owner]}}).gone


def wake_the_collector(cluster: Cluster) -> None:
    """Each change to a CRD ends its watch, and doubles its wait for the next, up to a minute."""
    run = cluster.run
    if all(each.lifted for each in run.faults.injected) and (
        lost := cluster.plane.kinds_lost_to_the_collector()
    ):
        run.history.record(Note(f"restarted {CONTROLLER_MANAGER}, which had lost sight of {', '.join(lost)}"))
        with run.waiter.aside():
            cluster.plane.stop_builtin_controllers()
            cluster.plane.await_builtin_controllers()


class ControllerManager:
    """kube-controller-manager. The built-in controllers are one process, and stop and start together."""

    name = CONTROLLER_MANAGER

    def __init__(self, cluster: Cluster) -> None:
        cluster.plane.require(Capability.CONTROL_KUBERNETES, f"control {self.name}")
        self._cluster, self._plane, self._history = cluster, cluster.plane, cluster.history
        self.run = cluster.run

    def stop(self) -> None:
        """Kill it, as a lost Node would."""
        self._plane.check()
        self._plane.stop_builtin_controllers()
        self._history.act(Note(f"stopped {self.name}"))

    def start(self) -> None:
        # It may have stalled on what the scenario left in its way, so the next scenario gets a new one.
        self.run.lifetime.callback(self._plane.stop_builtin_controllers)
        self._history.act(Note(f"started {self.name}"))
        self._plane.await_builtin_controllers()

    def restart(self) -> None:
        self.stop()
        self.start()

    def caught_up(self, example: Json) -> Condition:
        """Its cache has every change so far to objects of the example's kind.

        A watch delivers in order, so the proof is a copy of the example that the collector deletes.
        """
        proof = _collected(self._cluster, example, self.run.liveness.canary_name())
        return proof.meaning(f"{self.name} has caught up with every {example['kind']}")

    def logged(self, text: str, *, times: int = 1) -> Condition:
        """Use this only to tell one symptom from another. What a controller did is judged at the API."""
        return occurred(
            self._history,
            f"{self.name} logged `{text}`" + (f" {times} times" if times > 1 else ""),
            lambda entry: isinstance(entry, Log) and entry.actor == self.name and text in entry.text,
            times=times,
        )
