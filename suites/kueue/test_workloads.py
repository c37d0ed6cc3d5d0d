"""What becomes of a Workload, and of its quota, when its owner goes."""

import pytest

from lastrites import ControllerManager, Kubelet, Operator, Steps, eventually, known_bug, provoked, settle
from lastrites.kube.kinds import POD
from suites.core.common import RACED, with_control
from suites.kueue.queues import IN_USE, STATEFUL_SET, UPSTREAM, WORKLOAD, Queues

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/1789",
    affects=["<0.18"],
    seen=["0.17.0", "0.17.8"],
    symptom="After a Job is deleted with --cascade=orphan, its Workload keeps its quota and other Jobs wait.",
    workaround="Delete the Workload. From v0.17.4, turn on the feature gate FinishOrphanedWorkloads.",
)
def test_orphan_deleted_job_frees_its_quota(kueue: Operator, kubelet: Kubelet, step: Steps) -> None:
    """A Job that has gone must not keep the next one waiting, even if its Workload was orphaned."""
    queues = Queues(kueue)
    with step("one Job has all of a queue's quota, and a second waits"):
        queue = queues.cluster_queue(cpu=1)
        first = queues.job("first", queue)
        eventually(first.running)
        workload, pod = first.only(WORKLOAD), first.only(POD)
        second = queues.job("second", queue)
        eventually(second.only(WORKLOAD).has_condition("QuotaReserved", "False"))

    with step("the first is deleted without its dependents, and its Pod finishes"):
        first.delete(propagation="Orphan")
        eventually(first.gone)
        kubelet.exit(pod)

    with step("the second starts"):
        ownerless = ~workload.has("metadata", "ownerReferences")
        keeps_quota = workload.has_condition("Admitted") & ~workload.has_condition("Finished")
        eventually(second.running, symptom=ownerless & keeps_quota & second.suspended)


@known_bug(
    f"{UPSTREAM}/issues/11130",
    affects=["<0.17.4"],
    seen=["0.17.0"],
    passed=["0.17.8"],
    symptom="After an elastic Job is scaled up, its old Workload stays terminating for as long as the "
    "Job runs.",
    workaround=f"Remove the finalizer {IN_USE} from the finished Workload, which holds no quota.",
)
def test_replaced_workload_slice_goes_after_retention(kueue: Operator, step: Steps) -> None:
    """A Workload that a larger one has replaced must go when its retention ends."""
    queues = Queues(kueue)
    with step("Kueue allows elastic Jobs, and keeps a finished Workload for 2 s"):
        queues.configure(
            featureGates={"ElasticJobsViaWorkloadSlices": True},
            objectRetentionPolicies={"workloads": {"afterFinished": "2s"}},
        )

    with step("an elastic Job is started with one Pod"):
        elastic = {"kueue.x-k8s.io/elastic-job": "true"}
        job = queues.job("work", queues.cluster_queue(cpu=2), elastic, parallelism=1, completions=10)
        # Not `running`: v0.17.0 never ungates a Pod that reaches its cache after the Job's status does.
        eventually(job.active)
        replaced = job.only(WORKLOAD)

    with step("it is scaled to two, which finishes its first Workload"):
        job.patch({"spec": {"parallelism": 2}})
        eventually(replaced.has_condition("Finished"))

    with step("that Workload goes while the Job is still active"):
        eventually(replaced.gone & job.active, symptom=replaced.terminating & replaced.has_finalizer(IN_USE))


@known_bug(
    f"{UPSTREAM}/pull/11296",  # the nearest report
    affects=["<0.18"],
    seen=["0.17.0", "0.17.8"],
    only=RACED,
    symptom="A Job that is deleted and at once created again starts, and is then suspended for good: "
    "its Workload is Finished, for the reason FailedToStart.",
    workaround="Delete the Job once more, and wait for its Workload to go before you create it.",
)
@with_control
def test_recreated_job_gets_a_workload_of_its_own(
    kueue: Operator, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """A new Job with an old name must not depend on the Workload of the old one."""
    queues = Queues(kueue)
    with step("a Job runs"):
        queue = queues.cluster_queue(cpu=1)
        old = queues.job("work", queue)
        eventually(old.running)
        workload = old.only(WORKLOAD)

    with step("it is deleted" + ", and the garbage collector is slow to follow" * raced):
        collection = kueue.cluster.hold_request("delete", WORKLOAD, by=controller_manager, times=None)
        old.delete()
        eventually(collection.fired & ~workload.has_finalizer(IN_USE))
        if not raced:
            collection.release()
            eventually(workload.gone)

    with step("it is created again, and then the collector catches up"):
        new = queues.job("work", queue)
        provoked(new.running)
        collection.release()
        eventually(workload.gone)
        settle()

    with step("the new Job runs on a Workload of its own"):
        own = new.only(WORKLOAD)
        written_off = own.has_condition("Finished") & new.suspended
        eventually(
            new.running & own.has_condition("Admitted") & ~own.has_condition("Finished"), symptom=written_off
        )


@known_bug(
    f"{UPSTREAM}/pull/13857",
    affects=["<0.18.5", "==0.19.0"],
    seen=["0.17.0", "0.17.8"],
    only=RACED,
    symptom="A StatefulSet that is in no queue keeps its foregroundDeletion finalizer: Kueue's webhook "
    "refuses every change to it, because its owner has gone.",
    workaround="Remove its owner reference. The garbage collector then finishes.",
)
@with_control
def test_terminating_child_can_finish_after_its_owner_is_gone(
    kueue: Operator, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """Kueue's webhook must let the garbage collector finish with an object whose owner went first."""
    queues = Queues(kueue)
    with step("one StatefulSet owns another, and neither is in a queue"):
        owner = queues.stateful_set("owner")
        queues.catch_up_with_stateful_sets()
        child = queues.stateful_set("child", owner=owner)

    with step("the child is deleted in the foreground, and the collector is slow to remove its finalizer"):
        removal = kueue.cluster.hold_request("patch", STATEFUL_SET, child.name, by=controller_manager)
        child.delete(propagation="Foreground")
        eventually(removal.fired)

    if raced:
        with step("the owner goes first"):
            owner.delete()
            queues.catch_up_with_stateful_sets()

    with step("the child goes"):
        removal.release()
        denied = child.write_refused(f'denied the request: StatefulSet.apps "{owner.name}" not found')
        eventually(child.gone, symptom=child.terminating & denied)
