"""A ResourceClaim stays reserved for a Pod that has no more use for it."""

from dataclasses import replace

import pytest

from lastrites import (
    Cluster,
    Condition,
    ControllerManager,
    Kind,
    Kubelet,
    Object,
    Steps,
    eventually,
    known_bug,
    never,
    provoked,
)
from lastrites.kube.kinds import Json, dig
from suites.core import manifests
from suites.core.common import RACED, UPSTREAM, with_control

pytestmark = [
    pytest.mark.extended,
    pytest.mark.full_cluster(  # both are needed only before 1.34
        since="1.32",
        feature_gates={"DynamicResourceAllocation": True},
        api_server=["--runtime-config=resource.k8s.io/v1beta1=true"],
    ),
]

PROTECTION = "resource.kubernetes.io/delete-protection"


@known_bug(
    f"{UPSTREAM}/issues/141274",
    affects=[">=1.32"],
    seen=["1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="When one of two Pods that share a ResourceClaim finishes, it leaves reservedFor and comes "
    "back without end.",
    workaround="Delete the finished Pod.",
)
def test_finished_pod_gives_up_its_claim_reservation(cluster: Cluster, kubelet: Kubelet, step: Steps) -> None:
    """A claim must not be reserved again for a Pod that has finished."""
    with step("two Pods share a claim"):
        claim = allocated_claim(cluster)
        stays, finishes = (running_pod(cluster, kubelet, name, claim) for name in ("stays", "finishes"))
        eventually(reserved_for(claim, stays, finishes))

    with step("one finishes, and its reservation is removed"):
        kubelet.exit(finishes)
        eventually(reserved_for(claim, stays))

    with step("the reservation does not come back"):
        both, removed = reserved_for(claim, stays, finishes), cluster.history.cursor
        is_back = replace(both, holds=lambda moment: moment > removed and both.holds(moment))
        provoked(is_back)  # an affected controller never settles
        never(is_back, symptom=is_back)


@known_bug(
    f"{UPSTREAM}/issues/132334",
    affects=[">=1.32,<1.34"],
    seen=["1.32.3", "1.33.4"],
    passed=["1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="A ResourceClaim stays terminating, reserved for a Pod that went while the controller "
    "manager was down.",
    workaround="Check that the Pod is gone, and remove the claim's finalizer by hand.",
)
@with_control
def test_claim_is_freed_after_a_controller_restart(
    cluster: Cluster, controller_manager: ControllerManager, kubelet: Kubelet, step: Steps, raced: bool
) -> None:
    """A deleted claim must go when its Pod has gone, even if the controller saw neither happen."""
    with step("a claim is reserved for the Pod that owns it, as one from a template is"):
        claim = allocated_claim(cluster)
        pod = running_pod(cluster, kubelet, "user", claim)
        claim.patch({"metadata": {"ownerReferences": [pod.owner_reference(controller=True)]}})
        eventually(reserved_for(claim, pod))

    with step("both are deleted, while the controller manager is down"):
        if raced:
            controller_manager.stop()
        claim.delete()
        pod.delete()
        eventually(pod.gone)
        if raced:
            controller_manager.start()

    with step("the claim goes"):
        eventually(claim.gone, symptom=claim.terminating & reserved_for(claim, pod))


def allocated_claim(cluster: Cluster) -> Object:
    """As the scheduler leaves one. It asks for no device, which every version of the API spells alike."""
    version = cluster.api.request("GET", "/apis/resource.k8s.io")["preferredVersion"]["groupVersion"]
    kind = Kind(version, "ResourceClaim", "resourceclaims")
    claim = cluster.create(kind.manifest("device", {"finalizers": [PROTECTION]}, spec={"devices": {}}))
    claim.patch({"status": {"allocation": {"devices": {}}}}, "status")
    return claim


def running_pod(cluster: Cluster, kubelet: Kubelet, name: str, claim: Object) -> Object:
    claims = [{"name": "device", "resourceClaimName": claim.name}]
    pod = cluster.create(
        manifests.pod(name, restartPolicy="Never", nodeName=kubelet.nodes[0], resourceClaims=claims)
    )
    eventually(pod.has_condition("Ready"))
    return pod


def reserved_for(claim: Object, *pods: Object) -> Condition:
    def users(found: Json) -> list[str]:
        return sorted(each["name"] for each in dig(found, "status", "reservedFor") or [])

    wanted = sorted(pod.name for pod in pods)
    return claim.where(
        f"is reserved for {' and '.join(wanted)}",
        lambda found: users(found) == wanted,
        shows=lambda found: f"reserved for {' and '.join(users(found)) or 'nobody'}",
    )
