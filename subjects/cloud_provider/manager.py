"""What a cloud provider scenario works with."""

import itertools
from functools import cached_property

from fakes.cloud import Cloud
from fakes.nodes import Nodes
from lastrites import Cluster, Condition, Controller, Installation, Object, eventually, settle
from lastrites.environment.control_plane import Capability
from lastrites.history.conditions import all_of
from lastrites.history.entries import Revision
from lastrites.kube.kinds import NODE, SERVICE
from subjects.cloud_provider.nodes import NODE_CONTROLLERS, Node, NodeController
from subjects.cloud_provider.services import Service

# Two controllers poll the cloud, and the subject must be able to go quiet between their calls.
_QUIET_WINDOWS_A_PERIOD = 5


class CloudProvider:
    def __init__(self, cluster: Cluster, cloud: Cloud, manager: Controller) -> None:
        self.cluster, self.cloud, self.manager = cluster, cloud, manager
        self._numbers = itertools.count()

    def start_controllers(self, *names: str) -> None:
        """Run these beside the service controller: `node`, `node-lifecycle`, `route`. Call this first."""
        if unknown := set(names) - NODE_CONTROLLERS.keys():
            raise ValueError(f"there is no controller {min(unknown)}, only {', '.join(NODE_CONTROLLERS)}")
        run = self.cluster.run
        self.cluster.plane.require(Capability.CONTROL_KUBERNETES, "let controllers loose on every Node")
        self.cloud.callers |= set(names)
        period = f"{_QUIET_WINDOWS_A_PERIOD * run.liveness.quiet_seconds:g}s"
        flags = [flag.format(period=period) for each in self._node_controllers for flag in each.flags]
        self.manager.stop()
        Installation.of(run).start(self.cloud.environment, flags=flags)
        settle()  # one that cannot start only says so in the log, and then ignores its canary

    def node(self, name: str = "worker") -> Node:
        """A Node that has yet to register."""
        return Node(self.cluster, self.cloud, self.cluster.unique(name), next(self._numbers))

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.cluster)

    def service(self, name: str = "web") -> Service:
        """A LoadBalancer Service, once it is provisioned."""
        service = self.new_service(name)
        eventually(service.provisioned)
        return service

    def new_service(self, name: str) -> Service:
        """The same, without waiting."""
        ports = [{"name": "http", "port": 80}]
        spec = {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False, "ports": ports}
        service = Service.of(self.cluster.create(SERVICE.manifest(name, spec=spec)))
        service.cloud = self.cloud
        return service

    def future_service(self, name: str) -> Object:
        """A Service that does not exist yet, so that a fault can await it."""
        return self.cluster.object(SERVICE, name)

    def catch_up(self) -> None:
        """Return once the controller has seen every change to a Service so far."""
        self.service(self.cluster.run.liveness.canary_name())

    def catch_up_with_nodes(self) -> None:
        """Add a Node, and return once the controller has gone over the Services on its account."""
        witness = self.service(self.cluster.run.liveness.canary_name())
        eventually(witness.sends_traffic_to(self.nodes.add_one()))

    def canary(self, name: str) -> Condition:
        """There is one Service worker and one queue of events, so all that came earlier is done."""
        self._refuse_work_for_absentees()
        signs = [each.canary(self.node(f"{name}-{at}")) for at, each in enumerate(self._node_controllers)]
        return all_of([*signs, self.new_service(name).provisioned])

    @property
    def _node_controllers(self) -> list[NodeController]:
        return [each for name, each in NODE_CONTROLLERS.items() if name in self.cloud.callers]

    def _refuse_work_for_absentees(self) -> None:
        """No verdict rests on silence without a canary, so this is where to see whose silence it is."""
        entries = self.cluster.history.entries
        revisions = [each for each in entries if isinstance(each, Revision) and not each.canary]
        absent = NODE_CONTROLLERS.keys() - self.cloud.callers
        if any(each.key.kind == SERVICE.name for each in revisions):
            absent -= {"node-lifecycle"}  # a Node that is not Ready concerns the service controller too
        if not self.cluster.plane.can(Capability.CONTROL_KUBERNETES):
            absent -= {"route"}  # such a cluster may give every Node a Pod range
        for node in (each for each in revisions if each.key.kind == NODE.name):
            for name in absent:
                if NODE_CONTROLLERS[name].has_work(node.object):
                    self.cloud.require(name, f"{node.key} has {NODE_CONTROLLERS[name].work}")
