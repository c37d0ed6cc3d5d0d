"""A write that is applied although its sender is told that it failed. The explorer found this."""

import pytest

from lastrites import Operator, Steps, eventually, known_bug, settle
from suites.core.common import RACED, with_control
from suites.kueue.queues import UPSTREAM, WORKLOAD, Queues

pytestmark = pytest.mark.extended


@known_bug(
    # No report was found, so this is the code that deletes the Workload from the cache.
    f"{UPSTREAM}/blob/v0.17.8/pkg/scheduler/scheduler.go#L831",
    seen=["0.17.0", "0.17.8"],
    only=RACED,
    symptom="After a timeout of the API server, a ClusterQueue no longer counts a running Job, and admits "
    "more than its quota.",
    workaround="Restart Kueue, which counts the admitted Workloads again.",
)
@with_control
def test_job_keeps_its_quota_when_the_reply_to_its_admission_is_lost(
    kueue: Operator, step: Steps, raced: bool
) -> None:
    """Kueue must not give back the quota of a Workload that it has in fact admitted."""
    queues = Queues(kueue)
    with step("a Job gets all of a queue's quota and runs, while the scheduler waits for the reply"):
        queue = queues.cluster_queue(cpu=1)
        reply = kueue.cluster.hold_reply("patch", WORKLOAD)
        first = queues.job("first", queue)
        eventually(reply.fired & first.running & queue.has("status", "admittedWorkloads", value=1))

    with step("it is told that the admission failed" if raced else "the reply arrives"):
        if raced:
            reply.fail()
        else:
            reply.release()
        settle()

    with step("a second Job must wait"):
        second = queues.job("second", queue)
        waits = second.only(WORKLOAD).has_condition("QuotaReserved", "False")
        eventually(waits, symptom=first.running & second.running)
