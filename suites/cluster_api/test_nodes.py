"""A Machine's Node must go with it."""

import pytest

from lastrites import Steps, eventually, known_bug, let_time_pass, never, settle
from lastrites.kube.kinds import NODE
from subjects.cluster_api import ClusterApi

UPSTREAM = "https://github.com/kubernetes-sigs/cluster-api"
HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/x"


@known_bug(
    f"{UPSTREAM}/issues/7412", affects=["<1.10.2"], seen=["1.8.4"], passed=["1.13.4", "1.13.6", "1.14.2"]
)
def test_node_goes_with_a_machine_deleted_before_it_was_ready(capi: ClusterApi, step: Steps) -> None:
    """A Node must go even if its Machine never became ready."""
    with step("a Machine's infrastructure has a provider ID and a Node, but is never ready"):
        capi.connect_nodes()
        node = capi.node_for("worker")
        machine = capi.machine("worker", never_ready=True)
        eventually(machine.infrastructure.has("spec", "providerID"))
        machine.infrastructure.hold()
        settle()

    with step("the Machine is deleted, and its infrastructure takes a while to go"):
        machine.delete()
        eventually(machine.infrastructure.terminating)
        settle()
        machine.infrastructure.release()

    with step("the Node goes"):
        eventually(machine.gone & node.gone, symptom=machine.gone & node.live)


@known_bug(
    f"{UPSTREAM}/issues/11591", affects=["<1.14"], seen=["1.8.4", "1.13.4", "1.13.6"], passed=["1.14.2"]
)
def test_finished_deletion_steps_do_not_run_again(capi: ClusterApi, step: Steps) -> None:
    """A Machine that has passed the wait for its volumes must not go back to it."""
    with step("a Machine with a pre-terminate hook has a Node"):
        capi.connect_nodes()
        node = capi.node_for("worker")
        machine = capi.machine("worker", annotations={HOOK: ""})
        eventually(machine.has("status", "nodeRef"))

    with step("it is deleted, and gets as far as the hook"):
        machine.delete()
        eventually(machine.waits_at_the_pre_terminate_hook)

    with step("its Node reports an attached volume"):
        volume = {"name": "kubernetes.io/csi/fake.lastrites.example^data", "devicePath": ""}
        node.patch({"status": {"volumesAttached": [volume]}}, "status")
        settle()

    with step("the hook is lifted, and everything goes"):
        machine.annotate(HOOK, None)
        went_back = capi.manager.logged("volumes to be detached", about=machine)
        eventually(machine.gone_with_its_parts & node.gone, symptom=machine.infrastructure.live & went_back)


@pytest.mark.slow
@known_bug(f"{UPSTREAM}/issues/14024", seen=["1.8.4", "1.13.4", "1.13.6", "1.14.2"])
def test_node_deletion_timeout_starts_with_node_deletion(capi: ClusterApi, step: Steps) -> None:
    """Time spent deleting the infrastructure must not count against the timeout for deleting the Node."""
    with step("a Machine allows 30 s for deleting its Node"):
        capi.connect_nodes()
        node = capi.node_for("worker")
        machine = capi.machine("worker", node_deletion_seconds=30)
        eventually(machine.has("status", "nodeRef"))

    with step("it is deleted, and its infrastructure takes 35 s to go"):
        machine.infrastructure.hold()
        machine.delete()
        let_time_pass(35, "longer than the Node deletion timeout")

    with step("deleting the Node fails for one 10 s round of retries"):
        outage = capi.cluster.refuse("delete", NODE)
        machine.infrastructure.release()
        eventually(machine.event("FailedDeleteNode"), seconds=30)

    with step("the Machine waits for its Node"):
        gave_up = capi.manager.logged("Node deletion timeout expired", about=machine)
        never(machine.gone, symptom=machine.gone & node.exists & gave_up)

    with step("deleting the Node works again, and both go"):
        outage.release()
        eventually(machine.gone & node.gone)


@known_bug(
    f"{UPSTREAM}/pull/11552",
    seen=["1.8.4", "1.13.4", "1.13.6", "1.14.2"],
    disputed="upstream skips Node deletion on purpose when a Cluster has no control plane Machine",
)
def test_worker_node_goes_without_a_control_plane_machine(capi: ClusterApi, step: Steps) -> None:
    """A worker's Node must go even if no Machine runs the control plane."""
    with step("a Cluster has a worker with a Node, and no control plane Machine"):
        capi.connect_nodes(control_plane=False)
        node = capi.node_for("worker")
        machine = capi.machine("worker")
        eventually(machine.has("status", "nodeRef"))

    with step("the worker is deleted, and its Node goes"):
        machine.delete()
        skipped = capi.manager.logged("no control plane members", about=machine)
        eventually(machine.gone & node.gone, symptom=machine.gone & node.live & skipped)
