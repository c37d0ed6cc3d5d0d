"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

import pytest

from lastrites import Cluster, Kind, Steps, eventually

STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
_CONTAINER = {
    "name": "main",
    "image": "never-pulled.invalid/main",
    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_SPEC = {
    "replicas": 2,
    "serviceName": "store",
    "selector": {"matchLabels": {"app": "store"}},
    "template": {"metadata": {"labels": {"app": "store"}}, "spec": {"containers": [_CONTAINER]}},
    "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": _CLAIM}],
    "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"},
}


@pytest.mark.full_cluster
def statefulset(cluster: Cluster, step: Steps) -> None:
    """A StatefulSet whose claims go with their Pods is created, scaled down and up, and deleted."""
    with step("a StatefulSet gets two Pods with a claim each"):
        store = cluster.create(STATEFUL_SET.manifest("store", spec=_SPEC))
        eventually(store.has("status", "readyReplicas", value=2))

    for title, replicas in (("it is scaled down", 1), ("it is scaled up again", 2)):
        with step(title):
            store.patch({"spec": {"replicas": replicas}})
            eventually(store.has("status", "readyReplicas", value=replicas))

    with step("it is deleted"):
        store.delete()
        eventually(store.gone)
