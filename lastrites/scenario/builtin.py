"""The cluster's own controllers, which are the subject of a scenario that asks for no other."""

from lastrites.kube.kinds import Kind
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.conditions import Condition

# Cluster-wide, so that it can be made while the scenario's namespace is terminating. It has no rules.
_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False)
_NOBODY = "00000000-0000-0000-0000-000000000000"


def collector_canary(cluster: Cluster, name: str) -> Condition:
    """An object whose owner never existed, which the garbage collector must delete."""
    owner = {"apiVersion": _ROLE.api_version, "kind": _ROLE.name, "name": f"{name}-owner", "uid": _NOBODY}
    return cluster.create(_ROLE.manifest(name, {"ownerReferences": [owner]})).gone
