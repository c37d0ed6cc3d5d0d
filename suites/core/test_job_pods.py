"""The Job controller keeps Pods that should go, or makes none for a Job that has taken an old one's name."""

import pytest

from lastrites import Cluster, ControllerManager, Kubelet, Object, Steps, eventually, known_bug, settle
from lastrites.history.conditions import all_of
from lastrites.kube.kinds import POD, Json
from suites.core import manifests
from suites.core.common import RACED, UPSTREAM, dependents, with_control
from suites.core.pods import idle_pod_spec

pytestmark = pytest.mark.extended

TRACKING = "batch.kubernetes.io/job-tracking"
ANY_JOB = manifests.job("any", suspend=True)
FOUR_AT_ONCE = manifests.job("work", parallelism=4, completions=4, backoffLimit=10)


@known_bug(
    f"{UPSTREAM}/issues/141346",
    # Each range ends at the oldest source in which the fix was read. An earlier patch may give `fixed`.
    affects=[">=1.32,<1.35.12", ">=1.36,<1.36.8", ">=1.37,<1.37.3"],
    seen=["1.32.3", "1.33.4", "1.34.3"],
    passed=["1.29.4", "1.30.3", "1.31.4", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="A Pod stays terminating with the job-tracking finalizer, after its Job was deleted while "
    "patches of Pods failed.",
    workaround="Change the Pod in any way, such as with a label, or restart the controller manager.",
)
@with_control
def test_job_finalizer_removal_is_retried(cluster: Cluster, step: Steps, raced: bool) -> None:
    """A deleted Job's Pod must go once its finalizer can be removed again."""
    with step("a Job's Pod is deleted while patches of Pods fail"):
        job = cluster.create(manifests.job("work", idle_pod_spec(cluster)))
        eventually(dependents(cluster, job, 1, POD))
        [pod] = cluster.objects(POD)
        outage = cluster.refuse("patch", POD)
        pod.delete()
        eventually(outage.fired)

    with step("the Job is deleted, before the outage ends or after"):
        if not raced:
            outage.release()
        refused_again = outage.fired_times(len(outage.caught) + 1)
        job.delete()
        if raced:
            eventually(refused_again)
            settle()
            outage.release()

    with step("the Pod goes"):
        eventually(pod.gone, symptom=pod.terminating & pod.has_finalizer(TRACKING) & job.gone)


@known_bug(
    f"{UPSTREAM}/issues/139428",
    affects=[">=1.32,<1.35.12", ">=1.36,<1.36.8"],  # an earlier patch may have the fix, and so give `fixed`
    seen=["1.32.3", "1.33.4", "1.34.3"],
    passed=["1.29.4", "1.30.3", "1.31.4", "1.35.12", "1.36.8", "1.37.3"],
    symptom="While a Job waits to replace failed Pods, its status freezes and those Pods cannot finish "
    "deleting.",
    workaround="Wait for the back-off to end, which takes up to ten minutes.",
)
def test_failed_pod_is_released_during_job_backoff(cluster: Cluster, kubelet: Kubelet, step: Steps) -> None:
    """A Job that is backing off must still count its failed Pods and let them go."""
    with step("three of a Job's four Pods fail, which starts 40 s of back-off"):
        job, pods = run_four_pods(cluster, kubelet)
        failed = pods[:3]
        for pod in failed:
            kubelet.exit(pod, 1)

    with step("they are deleted"):
        for pod in failed:
            pod.delete()

    with step("they are counted, and go"):
        eventually(
            job.has("status", "failed", value=3) & all_of(pod.gone for pod in failed),
            symptom=job.write_refused("more ready pods than active") & failed[-1].has_finalizer(TRACKING),
        )


@known_bug(
    f"{UPSTREAM}/issues/142142",
    affects=["<1.35.10", ">=1.36,<1.36.6", ">=1.37,<1.37.2"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"],
    passed=["1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="A Job that is deleted and at once created again gets no Pods for minutes.",
    workaround="Give the new Job another name, or wait a few seconds before you create it.",
)
@with_control
def test_recreated_job_gets_its_pods(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """A Job must get its Pods, whatever was under way for an earlier Job of its name."""
    with step("the controller is creating a Job's first Pod"):
        manifest = manifests.job("work", idle_pod_spec(cluster))
        creation = cluster.hold_request("create", POD)
        old = cluster.create(manifest)
        eventually(creation.fired)
        if not raced:
            creation.release()
            eventually(old.has("status", "active", value=1))
            eventually(controller_manager.caught_up(manifests.pod("any", **idle_pod_spec(cluster))))

    with step("the Job is deleted and created again"):
        old.delete()
        new = cluster.create(manifest)
        eventually(controller_manager.caught_up(ANY_JOB))
        creation.release()

    with step("the new Job gets a Pod"):
        eventually(
            dependents(cluster, new, 1, POD),
            symptom=dependents(cluster, new, 0, POD) & new.has("status", "startTime"),
        )


@known_bug(
    f"{UPSTREAM}/issues/132042",
    affects=["<1.33.3"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3"],
    passed=["1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="A Job that replaces a failing Job of the same name starts no Pods until the old one's "
    "back-off ends.",
    workaround="Give the new Job another name, or wait a few seconds before you create it.",
)
@with_control
@pytest.mark.full_cluster(controller_manager=["--concurrent-job-syncs=1"])
def test_recreated_job_does_not_inherit_backoff(
    cluster: Cluster, controller_manager: ControllerManager, kubelet: Kubelet, step: Steps, raced: bool
) -> None:
    """A new Job must not wait out the failures of an earlier Job of its name."""
    with step("all four Pods of a Job fail, which starts 80 s of back-off"):
        old, pods = run_four_pods(cluster, kubelet)
        for pod in pods:
            kubelet.exit(pod, 1)
        eventually(old.has("status", "failed", value=4))

    with step("it is deleted and created again, while the controller's one worker is busy"):
        if not raced:
            old.delete()
        busy = cluster.hold_request("create", POD)
        cluster.create(manifests.job("other"))
        eventually(busy.fired)
        if raced:
            old.delete()
        new = cluster.create(FOUR_AT_ONCE)
        eventually(controller_manager.caught_up(ANY_JOB))
        busy.release()

    with step("the new Job gets its Pods"):
        eventually(
            dependents(cluster, new, 4, POD),
            symptom=dependents(cluster, new, 0, POD) & new.has("status", "startTime"),
        )


def run_four_pods(cluster: Cluster, kubelet: Kubelet) -> tuple[Object, list[Object]]:
    kubelet.hold("finish")
    job = cluster.create(FOUR_AT_ONCE)
    eventually(job.has("status", "ready", value=4) & cluster.count(POD, 4, "that run", has_started))
    return job, cluster.objects(POD)


def has_started(pod: Json) -> bool:
    return bool(pod["status"]["phase"] == "Running")
