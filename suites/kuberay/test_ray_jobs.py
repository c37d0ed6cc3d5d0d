"""A RayJob, its RayCluster and the Job that submits it."""

import pytest

from lastrites import ControllerManager, Kubelet, Operator, Steps, eventually, known_bug, never, provoked
from suites.core.common import RACED, with_control
from suites.kuberay.rays import JOB, UPSTREAM, Rays

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/4516",
    affects=["<1.6"],
    seen=["1.5.0"],
    passed=["1.7.0"],
    symptom="A RayJob that fails and retries deletes the shared RayCluster that its clusterSelector names.",
    workaround="Leave backoffLimit at 0 in a RayJob that has a clusterSelector.",
)
def test_retrying_rayjob_leaves_a_borrowed_cluster_alone(
    kuberay: Operator, kubelet: Kubelet, step: Steps
) -> None:
    """A RayJob must never delete a RayCluster that it does not own."""
    rays = Rays(kuberay)
    with step("a RayCluster is ready"):
        cluster = rays.cluster()

    with step("a RayJob that may retry borrows it, and its submitter fails, unless the RayJob is rejected"):
        kubelet.fail("finish")
        job = rays.job(borrows=cluster, backoffLimit=1, submitterConfig={"backoffLimit": 0})
        eventually(job.is_in("Retrying") | job.is_in("ValidationFailed"))

    with step("the RayCluster stays"):
        never(cluster.terminating | cluster.gone, symptom=cluster.gone & job.event("DeletedRayCluster"))


@known_bug(
    f"{UPSTREAM}/issues/4176",
    affects=[">=1.5,<1.6"],
    seen=["1.5.0"],
    passed=["1.7.0"],
    symptom="The head Pod of a RayJob's cluster is deleted and never replaced, while the RayJob says "
    "Running.",
    workaround="Delete the RayJob and create it again. activeDeadlineSeconds bounds how long it hangs.",
)
def test_deleted_head_pod_is_replaced_in_k8s_job_mode(
    kuberay: Operator, kubelet: Kubelet, step: Steps
) -> None:
    """A RayJob's cluster must get a new head Pod while its submitter is still running."""
    with step("a RayJob is running on a cluster of its own"):
        kubelet.hold("finish")
        job = Rays(kuberay).job()
        cluster = job.ray_cluster()
        eventually(job.is_in("Running"))

    with step("the head Pod is deleted"):
        head = cluster.head()
        head.delete()
        eventually(head.gone)

    with step("another takes its place"):
        noticed = cluster.has_condition("HeadPodReady", "False")
        eventually(cluster.has_heads(1), symptom=cluster.has_heads(0) & noticed & job.is_in("Running"))


@known_bug(
    f"{UPSTREAM}/blob/v1.5.0/ray-operator/controllers/ray/rayjob_controller.go",  # no report is known
    seen=["1.5.0", "1.7.0"],
    only=RACED,
    symptom="A RayJob that is deleted and at once created again says Running, but has no submitter Job.",
    workaround="Delete the RayJob once more, and wait for its submitter Job to go before you create it.",
)
@with_control
def test_recreated_rayjob_gets_a_submitter_of_its_own(
    kuberay: Operator, kubelet: Kubelet, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """A new RayJob with an old name must not take the submitter Job of the old one for its own."""
    rays = Rays(kuberay)
    with step("a RayJob is running"):
        kubelet.hold("finish")
        old = rays.job()
        eventually(old.is_in("Running") & old.has_its_own_submitter)

    with step("it is deleted" + ", and the garbage collector is slow to follow" * raced):
        collection = kuberay.cluster.hold_request("delete", JOB, by=controller_manager, times=None)
        old.delete()
        eventually(old.gone & collection.fired)
        if not raced:
            collection.release()
            eventually(old.submitter.gone)

    with step("it is created again, its cluster comes up, and then the collector catches up"):
        new = rays.job()
        new.ray_cluster()
        provoked(new.is_in("Running"))
        collection.release()

    with step("the new RayJob has a submitter of its own"):
        eventually(new.has_its_own_submitter, symptom=new.is_in("Running") & new.submitter.gone)
