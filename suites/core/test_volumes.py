"""Claims that do not go, and volumes that are not handed on."""

import pytest

from lastrites import Cluster, Kubelet, Steps, eventually, known_bug, never
from lastrites.kube.kinds import PERSISTENT_VOLUME
from suites.core import manifests
from suites.core.common import UPSTREAM

pytestmark = [pytest.mark.extended, pytest.mark.full_cluster]


@known_bug(
    f"{UPSTREAM}/issues/120756",
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only="finished",
    disputed="a finished Pod's volumes may not be unmounted yet, so upstream protects the claim until "
    "the Pod is deleted",
    symptom="A deleted PersistentVolumeClaim stays terminating, although the only Pod that names it has "
    "finished.",
    workaround="Delete the finished Pod, or give its Job a ttlSecondsAfterFinished.",
)
@pytest.mark.parametrize("fate", ["finished", "deleted"])
def test_claim_goes_once_no_pod_runs(cluster: Cluster, kubelet: Kubelet, step: Steps, fate: str) -> None:
    """A claim that no Pod can use any more must finish deleting."""
    with step("a Pod uses a claim, and finishes"):
        claim = cluster.create(manifests.claim("data"))
        eventually(claim.has("status", "phase", value="Bound"))
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim.name}}]
        pod = cluster.create(manifests.pod("user", restartPolicy="Never", volumes=volumes))
        eventually(pod.has_condition("Ready"))
        kubelet.exit(pod)
        if fate == "deleted":
            pod.delete()

    with step("the claim is deleted, and goes"):
        claim.delete()
        protected = claim.terminating & claim.has_finalizer("kubernetes.io/pvc-protection")
        eventually(claim.gone, symptom=protected & pod.has("status", "phase", value="Succeeded"))


@known_bug(
    f"{UPSTREAM}/issues/121799",
    affects=["<1.29.7", ">=1.30,<1.30.3"],
    seen=["1.29.4"],
    passed=["1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="A hand-made CSI volume with the policy Delete becomes Failed when its claim goes, and is "
    "never deleted.",
    workaround="Annotate the volume with pv.kubernetes.io/provisioned-by and its driver's name.",
)
def test_static_csi_volume_is_released_not_failed(cluster: Cluster, step: Steps) -> None:
    """A CSI volume that has lost its claim must wait for its driver to delete it."""
    with step("a claim is bound to a hand-made CSI volume, whose policy is Delete"):
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": "absent.lastrites.example", "volumeHandle": "by-hand"},
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {"namespace": cluster.namespace, "name": "data"},
        }
        volume = cluster.create(PERSISTENT_VOLUME.manifest(cluster.unique("by-hand"), spec=spec))
        claim = cluster.create(manifests.claim("data", storageClassName="", volumeName=volume.name))
        eventually(claim.has("status", "phase", value="Bound"))

    with step("the claim is deleted"):
        claim.delete()
        eventually(volume.has("status", "phase", value="Released"))

    with step("the volume stays Released"):
        failed = volume.has("status", "phase", value="Failed")
        no_plugin = volume.where(
            "has no plugin to delete it", lambda found: "plugin" in found["status"].get("message", "")
        )
        never(failed, symptom=failed & no_plugin)
