"""A RayCluster with fault tolerance has a finalizer, which waits for a Job that cleans up its Redis."""

import pytest

from lastrites import Operator, Steps, eventually, known_bug
from suites.kuberay.rays import JOB, REDIS_FINALIZER, UPSTREAM, Rays

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/4721",
    affects=["<1.6.2"],
    seen=["1.5.0"],
    passed=["1.7.0"],
    symptom="A deleted RayCluster stays terminating, and its FailedToCreateRedisCleanupJob events repeat.",
    workaround="Let the Job be created. Or clean up Redis by hand, and remove the finalizer "
    f"{REDIS_FINALIZER}.",
)
def test_cluster_goes_when_its_cleanup_job_is_refused(kuberay: Operator, step: Steps) -> None:
    """A RayCluster must not wait for ever for a Job that cannot be created."""
    with step("a RayCluster has fault tolerance"):
        cluster = Rays(kuberay).cluster(fault_tolerant=True)

    with step("it is deleted while no Job can be created"):
        refusal = kuberay.cluster.refuse("create", JOB)
        cluster.delete()
        eventually(refusal.fired | cluster.gone)

    with step("it goes when its time limit is over"):
        still_waits = cluster.outlast_cleanup()
        eventually(cluster.gone, symptom=still_waits)


@known_bug(
    f"{UPSTREAM}/issues/3388",
    affects=["<1.6.2"],
    seen=["1.5.0"],
    passed=["1.7.0"],
    symptom="A namespace with a fault-tolerant RayCluster stays terminating: the Job that would clean "
    "up Redis cannot be created in it.",
    workaround="Delete RayClusters before their namespace. For one that is stuck, clean up Redis by hand, "
    f"and remove the finalizer {REDIS_FINALIZER}.",
)
def test_fault_tolerant_cluster_goes_with_its_namespace(kuberay: Operator, step: Steps) -> None:
    """A RayCluster must go with its namespace, in which nothing can be created any more."""
    with step("a RayCluster has fault tolerance"):
        cluster = Rays(kuberay).cluster(fault_tolerant=True)

    with step("its namespace is deleted"):
        kuberay.cluster.own_namespace().delete()
        eventually(~cluster.live, seconds=40)  # the namespace controller takes its time

    with step("it goes when its time limit is over"):
        still_waits = cluster.outlast_cleanup()
        eventually(cluster.gone, symptom=still_waits)


def test_cluster_goes_after_its_cleanup_job(kuberay: Operator, step: Steps) -> None:
    """With nothing in its way, the Job runs and the RayCluster goes."""
    with step("a RayCluster has fault tolerance"):
        cluster = Rays(kuberay).cluster(fault_tolerant=True)
        cluster.annotate("ray.io/gcs-ft-deletion-timeout", None)

    with step("it is deleted, its Job completes, and it goes"):
        cleanup = kuberay.cluster.object(JOB, f"{cluster.name}-redis-cleanup")
        cluster.delete()
        eventually(cleanup.has_condition("Complete"))
        eventually(cluster.gone)
