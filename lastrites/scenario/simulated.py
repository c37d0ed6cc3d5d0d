"""A scenario's controls over the simulated kubelet and CSI driver of a full cluster."""

from lastrites.environment.control_plane import Capability
from lastrites.environment.simulated import pod_status
from lastrites.environment.simulated.hardware import NODES
from lastrites.environment.simulated.kubelet import SimulatedKubelet
from lastrites.environment.simulated.simulator import Simulator
from lastrites.environment.simulated.storage import SimulatedStorage
from lastrites.errors import LastritesError
from lastrites.history.entries import Call
from lastrites.proxy.faults import Action, Fault, Target
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.objects import Object


class _Controls:
    def __init__(self, cluster: Cluster, simulator: type[Simulator]) -> None:
        cluster.plane.require(Capability.CONTROL_KUBERNETES, f"control the {simulator.actor}")
        if not cluster.plane.can(Capability.RUN_PODS):
            raise LastritesError(
                f"only a full cluster has a {simulator.actor}: mark the scenario `full_cluster`"
            )
        self._faults, self._simulator = cluster.run.faults, simulator

    def hold(self, step: str, name: str = "") -> Fault:
        """Keep every object from this step, or the one with this name, until released or failed."""
        return self._inject("hold", step, name)

    def fail(self, step: str, name: str = "") -> Fault:
        """Fail this step likewise, until the fault is released."""
        return self._inject("fail", step, name)

    def _inject(self, action: Action, step: str, name: str) -> Fault:
        actor, steps = self._simulator.actor, self._simulator.steps
        if step not in steps:
            raise ValueError(f"the {actor} has no step {step}, only {', '.join(steps)}")

        def matches(target: Target) -> bool:
            return (
                isinstance(target, Call)
                and (target.server, target.method) == (actor, step)
                and name in ("", target.about.name)
            )

        description = f"{action} the {actor}'s {step}" + (name and f" of {name}")
        return self._faults.inject(description, action, matches, times=None)


class Kubelet(_Controls):
    """Its steps are a Pod's `start`, the `finish` of a Job's Pod, and the `stop` of a deleted one."""

    nodes = tuple(NODES)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, SimulatedKubelet)

    def exit(self, pod: Object, code: int = 0) -> None:
        """End a running Pod for good: it has succeeded, or with any other code than 0, failed."""
        pod.patch({"status": pod_status.exited(pod.latest, code)}, "status")


class Storage(_Controls):
    """Its steps are `provision` for a claim, `attach` and `detach` for a VolumeAttachment, and `reclaim`."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, SimulatedStorage)
