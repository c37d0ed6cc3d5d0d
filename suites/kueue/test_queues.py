"""Deleting the objects that hold quota: ClusterQueues and Cohorts."""

import pytest

from lastrites import Operator, Steps, eventually, known_bug, let_time_pass, never, provoked, settle
from suites.core.common import RACED, with_control
from suites.kueue.queues import CLUSTER_QUEUE, IN_USE, UPSTREAM, WORKLOAD, Queues

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/10759",
    affects=["<0.17.2"],
    seen=["0.17.0"],
    passed=["0.17.8"],
    only=RACED,
    symptom="A deleted ClusterQueue stays terminating, although no Workload holds its quota.",
    workaround="Change the ClusterQueue in any way, such as with an annotation. Kueue then looks again.",
)
@with_control
def test_clusterqueue_goes_after_a_failed_admission(kueue: Operator, step: Steps, raced: bool) -> None:
    """A ClusterQueue must go once the admission that it waited for has failed."""
    queues = Queues(kueue)
    with step("Kueue is admitting a Workload, and the write is slow"):
        queue = queues.cluster_queue()
        admission = kueue.cluster.hold_request("patch", WORKLOAD, "work")
        workload = queues.workload("work", queue)
        eventually(admission.fired)

    with step("the ClusterQueue is deleted, and waits for that admission"):
        queue.delete()
        queues.catch_up_with_cluster_queues()
        never(queue.gone)
        let_time_pass(1, "Kueue looks at a ClusterQueue again a second after its Workload changes")
        queues.catch_up_with_cluster_queues()

    if raced:
        with step("the write fails"):
            admission.fail()
    else:
        with step("the write succeeds, and the Workload is deleted"):
            admission.release()
            eventually(workload.has_condition("Admitted"))
            workload.delete()

    with step("the ClusterQueue goes"):
        unused = workload.live & ~workload.has_condition("QuotaReserved")
        eventually(queue.gone, symptom=queue.terminating & queue.has_finalizer(IN_USE) & unused)


@known_bug(
    f"{UPSTREAM}/pull/10797",
    affects=["<0.17.2"],
    seen=["0.17.0"],
    passed=["0.17.8"],
    only=RACED,
    symptom="A Workload is admitted on quota that it borrows from a Cohort which has been deleted.",
    workaround="After deleting a Cohort, change any Cohort or ClusterQueue that remains in its tree.",
)
@with_control
def test_deleted_cohort_stops_lending_its_quota(kueue: Operator, step: Steps, raced: bool) -> None:
    """Quota must leave a tree of Cohorts together with the Cohort that brought it."""
    queues = Queues(kueue)
    with step("a ClusterQueue of 2 CPUs can borrow 5 more from another branch of its tree"):
        root = queues.cohort("root")
        left, right = queues.cohort("left", parent=root), queues.cohort("right", parent=root, cpu=4)
        borrower = queues.cluster_queue("borrower", cpu=2, cohort=left)
        queues.cluster_queue("lender", cpu=1, cohort=right)
        settle()

    with step("the Cohort at the top of that branch is deleted"):
        right.delete()
        settle()

    with step("a Workload of 5 CPUs comes" + " after a change to the ClusterQueue" * (not raced)):
        if not raced:
            borrower.annotate("lastrites.example/note", "changed")
            queues.catch_up_with_cluster_queues()
        status = kueue.cluster.hold_request("update", CLUSTER_QUEUE, borrower.name)  # that is a change too
        workload = queues.workload("work", borrower, cpu=5)
        provoked(status.fired)

    with step("it stays pending"):
        eventually(
            workload.has_condition("QuotaReserved", "False"), symptom=workload.has_condition("Admitted")
        )


@known_bug(
    f"{UPSTREAM}/issues/13676",
    affects=["<0.18.5", "==0.19.0"],
    seen=["0.17.0", "0.17.8"],
    symptom="A terminating ClusterQueue still says that it is active, and its counts of Workloads stand "
    "still.",
    workaround="Trust its deletionTimestamp, and list the Workloads to see which still hold it.",
)
def test_terminating_clusterqueue_keeps_its_status_current(kueue: Operator, step: Steps) -> None:
    """A ClusterQueue that waits for its last Workload must say so, and keep counting."""
    queues = Queues(kueue)
    with step("a ClusterQueue has one Job running and one pending"):
        queue = queues.cluster_queue(cpu=1)
        eventually(queues.job("first", queue).running)
        second = queues.job("second", queue)
        pending = second.only(WORKLOAD)
        eventually(queue.has("status", "pendingWorkloads", value=1))

    with step("it is deleted, and so is the pending Job"):
        queue.delete()
        queues.catch_up_with_cluster_queues()
        second.delete()
        eventually(pending.gone)

    with step("its status follows"):
        stale = queue.has_condition("Active") & queue.has("status", "pendingWorkloads", value=1)
        eventually(
            queue.has_condition("Active", "False") & ~queue.has("status", "pendingWorkloads"),
            symptom=queue.terminating & stale,
        )
