"""A Machine's Node must go with it."""

import pytest

from lastrites import Steps, eventually, known_bug, let_time_pass, never, settle
from lastrites.kube.kinds import NODE
from subjects.cluster_api import ClusterApi

UPSTREAM = "https://github.com/kubernetes-sigs/cluster-api"
HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/x"
VOLUME_ATTACHED = {
    "status": {
        "volumesAttached": [{"name": "kubernetes.io/csi/fake.lastrites.example^data", "devicePath": ""}]
    }
}


@known_bug(
    f"{UPSTREAM}/issues/7412",
    affects=["<1.10.2"],
    seen=["1.8.4"],
    passed=["1.13.4", "1.13.6", "1.14.2"],
    symptom="A Machine that is deleted before it is ready leaves its Node behind.",
    workaround="Delete the Node by hand.",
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
    f"{UPSTREAM}/issues/11591",
    affects=["<1.14"],
    seen=["1.8.4", "1.13.4", "1.13.6"],
    passed=["1.14.2"],
    symptom="A Machine that has passed its pre-terminate hook goes back to waiting for volumes.",
    workaround="Give the Machine a timeout for detaching volumes, or the annotation "
    "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach.",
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
        node.patch(VOLUME_ATTACHED, "status")
        settle()

    with step("the hook is lifted, and everything goes"):
        machine.annotate(HOOK, None)
        went_back = capi.manager.logged("volumes to be detached", about=machine)
        eventually(machine.gone_with_its_parts & node.gone, symptom=machine.infrastructure.live & went_back)


@pytest.mark.slow
@known_bug(
    f"{UPSTREAM}/issues/14024",
    seen=["1.8.4", "1.13.4", "1.13.6", "1.14.2"],
    symptom="After slow infrastructure, one failure to delete a Node makes its Machine give up and leave "
    "the Node behind.",
    workaround="Set the Node deletion timeout above the time that the infrastructure takes, or to 0 for no "
    "limit.",
)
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
    symptom="In a Cluster with no control plane Machine, a deleted worker leaves its Node behind.",
    workaround="Delete the Node by hand.",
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


@pytest.mark.extended
@known_bug(
    f"{UPSTREAM}/issues/10753",
    affects=["<1.12"],
    seen=["1.8.4"],
    passed=["1.13.4", "1.13.6", "1.14.2"],
    symptom="A rollout hangs on an old Machine that waits for a volume. A timeout that is then set on the "
    "MachineDeployment reaches only the new Machines.",
    workaround="Set the same timeout in the template of the old MachineSet.",
)
def test_timeout_reaches_an_old_machineset(capi: ClusterApi, step: Steps) -> None:
    """A MachineDeployment's timeout must apply to the Machines that it is replacing."""
    with step("a MachineDeployment has one Machine, whose Node has a volume that never detaches"):
        capi.connect_nodes()
        deployment = capi.machine_deployment(replicas=1)
        old = deployment.only_machine()
        capi.node_for(old.infrastructure.name).patch(VOLUME_ATTACHED, "status")
        eventually(old.has("status", "nodeRef"))

    with step("a rollout replaces that Machine, which waits for the volume"):
        new = deployment.roll_out()
        capi.node_for(new.infrastructure.name)
        eventually(old.waits_for_volumes)

    with step("the MachineDeployment is given a timeout of 1 s for volumes, and the old Machine goes"):
        deployment.set_volume_timeout(1)
        passed_by = new.has_volume_timeout & old.waits_for_volumes & ~old.has_volume_timeout
        eventually(old.gone, symptom=passed_by, seconds=40)  # it looks at its volumes only every 20 s
