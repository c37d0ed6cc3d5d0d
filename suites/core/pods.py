"""Pods that never run, so that these scenarios mean the same with a kubelet as without."""

from lastrites import Cluster, eventually
from lastrites.kube.kinds import SERVICE_ACCOUNT, Json


def idle_pod_spec(cluster: Cluster) -> Json:
    """Also waits for the default ServiceAccount, without which a Pod is refused."""
    eventually(cluster.object(SERVICE_ACCOUNT, "default").exists)
    return {
        "nodeSelector": {"lastrites.example/no-such-node": "true"},
        "restartPolicy": "Never",
        "containers": [{"name": "idle", "image": "never-pulled.invalid/idle"}],
    }
