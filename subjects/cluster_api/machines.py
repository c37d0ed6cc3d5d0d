"""What a Cluster API scenario works with."""

import base64

from fakes.nodes import Nodes
from fakes.providers import (
    FAKE_CLUSTER,
    FAKE_CONFIG,
    FAKE_CONFIG_TEMPLATE,
    FAKE_MACHINE,
    FAKE_MACHINE_TEMPLATE,
    NEVER_READY,
    provider_id,
)
from lastrites import Cluster, Condition, Controller, Kind, Object, eventually
from lastrites.kube.kinds import SECRET
from lastrites.versions import in_ranges
from subjects.cluster_api.build import NAME
from subjects.cluster_api.contract import Contract
from subjects.cluster_api.objects import MACHINE_FINALIZER, Machine, MachineGroup

_WORKLOAD = "workload"


class ClusterApi:
    def __init__(self, cluster: Cluster, manager: Controller, contract: Contract) -> None:
        self._run, self.cluster = cluster.run, cluster
        self.manager, self._contract = manager, contract
        self._nodes: Nodes | None = None
        self._clusters: set[str] = set()
        self._spare_cluster = cluster.run.liveness.canary_name()
        cluster.watch(*map(self.kind, ("MachineDeployment", "MachineSet", "Machine")))

    def kind(self, name: str) -> Kind:
        return self.cluster.api.find_kind(self._contract.kind(name).api_version, name)

    def version_is(self, versions: str) -> bool:
        return in_ranges(self._run.clusters.environment.identify(self._run.subject).version, [versions])

    def machine_set(self, replicas: int, name: str = "workers") -> MachineGroup:
        return self._group("MachineSet", name, replicas)

    def machine_deployment(self, replicas: int, name: str = "workers") -> MachineGroup:
        return self._group("MachineDeployment", name, replicas)

    def machine(
        self,
        name: str,
        *,
        cluster_name: str | None = None,
        labels: dict[str, str] | None = None,
        annotations: dict[str, str] | None = None,
        never_ready: bool = False,
        node_deletion_seconds: int | None = None,
    ) -> Machine:
        """A Machine that no set owns, with its infrastructure and bootstrap objects."""
        metadata = {"labels": labels or {}, "annotations": annotations or {}}
        *parts, machine = self.cluster.create_all(
            [
                FAKE_MACHINE.manifest(
                    name, {"annotations": {NEVER_READY: "true"} if never_ready else {}}, spec={}
                ),
                FAKE_CONFIG.manifest(name, spec={}),
                self._contract.machine_manifest(
                    name, cluster_name or self._ensure_cluster(_WORKLOAD), metadata, node_deletion_seconds
                ),
            ]
        )
        _hand_over(parts, machine)
        return Machine.of(machine)

    def connect_nodes(self, *, control_plane: bool = True) -> None:
        """Let the manager reach this same API server as its workload cluster. Call this before all else.

        Without a live control plane Machine, Cluster API neither drains nor deletes Nodes.
        """
        self._run.needs_own_subject("give the manager a kubeconfig that leads to this machine")
        self._nodes = Nodes(self.cluster)
        kubeconfig = base64.b64encode(self.cluster.plane.proxy.kubeconfig_text(NAME).encode()).decode()
        metadata = {"labels": {"cluster.x-k8s.io/cluster-name": _WORKLOAD}}
        self.cluster.create(SECRET.manifest(f"{_WORKLOAD}-kubeconfig", metadata, data={"value": kubeconfig}))
        if control_plane:
            self.node_for("control-plane")
            machine = self.machine("control-plane", labels={"cluster.x-k8s.io/control-plane": ""})
            eventually(machine.has("status", "nodeRef"))

    def node_for(self, machine_name: str) -> Object:
        """The Node that the Machine of this name will find."""
        if self._nodes is None:
            raise RuntimeError("call connect_nodes() first")
        return self._nodes.add_one(
            machine_name, provider_id=provider_id(self.cluster.namespace, machine_name)
        )

    def canary(self, name: str) -> Condition:
        if self._nodes:
            self.node_for(name)
            return self.machine(name).has("status", "nodeRef")
        # The scenario's Cluster serves, unless something has been done to it.
        intact = self.cluster.object(self.kind("Cluster"), _WORKLOAD).live.holds(self.cluster.history.now)
        cluster = _WORKLOAD if intact else self._ensure_cluster(self._spare_cluster)
        # Neither has anything to build, and each goes through its own controller's queue.
        machine_set, machine = self.cluster.create_all(
            [
                self._contract.group_manifest("MachineSet", name, cluster, replicas=0),
                self._contract.machine_manifest(name, cluster),
            ]
        )
        return machine_set.has("metadata", "ownerReferences") & machine.has_finalizer(MACHINE_FINALIZER)

    def _ensure_cluster(self, name: str) -> str:
        if name not in self._clusters:
            self._clusters.add(name)
            manifests = [FAKE_CLUSTER.manifest(name, spec={}), self._contract.cluster_manifest(name)]
            *parts, cluster = self.cluster.create_all(manifests)
            _hand_over(parts, cluster)
            # A Machine that comes before the manager has seen its Cluster is retried only after a delay.
            if self._contract.is_v1beta1:
                eventually(cluster.has("status", "infrastructureReady"))
            else:
                eventually(cluster.has("status", "initialization", "infrastructureProvisioned"))
        return name

    def _group(self, kind: str, name: str, replicas: int) -> MachineGroup:
        templates = [
            each.manifest(name, spec={"template": {"spec": {}}})
            for each in (FAKE_MACHINE_TEMPLATE, FAKE_CONFIG_TEMPLATE)
        ]
        group = self._contract.group_manifest(kind, name, self._ensure_cluster(_WORKLOAD), replicas)
        return MachineGroup.of(self.cluster.create_all([*templates, group])[-1])


def _hand_over(parts: list[Object], owner: Object) -> None:
    """A manager whose cache lacks a part looks again only after 30 s, unless the part names its owner."""
    for part in parts:
        part.patch({"metadata": {"ownerReferences": [owner.owner_reference(controller=True)]}})
