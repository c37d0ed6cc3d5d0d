"""Deletion of a Machine's other owners, and what a MachineSet leaves behind."""

import pytest

from fakes.providers import FAKE_CONFIG, FAKE_MACHINE
from lastrites import Steps, eventually, known_bug, never, settle
from subjects.cluster_api import ClusterApi

UPSTREAM = "https://github.com/kubernetes-sigs/cluster-api"


@known_bug(
    f"{UPSTREAM}/pull/13510",
    affects=[">=1.9"],
    seen=["1.13.4", "1.13.6", "1.14.2"],
    passed=["1.8.4"],
    symptom="A MachineSet whose MachineDeployment has gone stays terminating, and its Machines stay too.",
    workaround="Remove the MachineSet's label cluster.x-k8s.io/deployment-name. Keep its finalizer, or its "
    "Machines get stuck instead.",
)
def test_machineset_goes_after_its_machinedeployment_is_gone(capi: ClusterApi, step: Steps) -> None:
    """A MachineSet and its Machine must finish deleting even when their MachineDeployment went first."""
    with step("a MachineDeployment has one provisioned Machine"):
        deployment = capi.machine_deployment(replicas=1)
        machine = deployment.only_machine()
        machine_set = deployment.only_machine_set()

    with step("the MachineDeployment is paused, deleted and stripped of its finalizer"):
        deployment.pause()
        deployment.delete()
        deployment.strip_finalizers()
        eventually(deployment.gone)

    with step("the MachineSet and the Machine go"):
        owner_missed = capi.manager.logged(
            "failed to retrieve owner MachineDeployment", about=machine_set, times=2
        )
        eventually(
            machine_set.gone & machine.gone_with_its_parts,
            symptom=machine_set.terminating & machine.exists & owner_missed,
        )


@known_bug(
    f"{UPSTREAM}/issues/10710",
    affects=["<1.9"],
    seen=["1.8.4"],
    passed=["1.13.4", "1.13.6", "1.14.2"],
    symptom="A deleted MachineDeployment vanishes while its Machines are still there.",
    workaround="Delete it with --cascade=foreground, or wait for the Machines themselves.",
)
def test_machinedeployment_waits_for_its_machines(capi: ClusterApi, step: Steps) -> None:
    """A MachineDeployment must stay for as long as one of its Machines does."""
    with step("a MachineDeployment has one Machine, whose infrastructure is slow to go"):
        deployment = capi.machine_deployment(replicas=1)
        machine = deployment.only_machine()
        machine.infrastructure.hold()

    with step("the MachineDeployment is deleted, and waits"):
        deployment.delete()
        eventually(machine.infrastructure.terminating)
        never(deployment.gone, symptom=deployment.gone & machine.exists)

    with step("the infrastructure goes, and the rest follows"):
        machine.infrastructure.release()
        eventually(deployment.gone & machine.gone_with_its_parts)


@known_bug(
    f"{UPSTREAM}/pull/13747",
    affects=[">=1.9,<=1.13.2"],
    passed=["1.8.4", "1.13.4", "1.13.6", "1.14.2"],
    symptom="A Machine that names a Cluster which does not exist stays terminating.",
    workaround="Make sure that it has no infrastructure, and then remove its finalizer.",
)
def test_machine_without_a_cluster_can_be_deleted(capi: ClusterApi, step: Steps) -> None:
    """A Machine that names a Cluster which does not exist must not be held for ever."""
    with step("a Machine names a Cluster that does not exist"):
        machine = capi.machine("stray", cluster_name="missing")
        settle()

    with step("it is deleted, and goes"):
        machine.delete()
        eventually(machine.gone, symptom=machine.stuck_on_its_finalizer)


@known_bug(
    f"{UPSTREAM}/pull/13812",
    affects=["<1.14"],
    seen=["1.8.4", "1.13.4", "1.13.6"],
    passed=["1.14.2"],
    symptom="Infrastructure machines and bootstrap configs are left behind for Machines that were never "
    "created.",
    workaround="Delete those that the MachineSet owns itself and that no Machine names.",
)
def test_failed_machine_creation_leaves_nothing_behind(capi: ClusterApi, step: Steps) -> None:
    """Objects cloned for a Machine that was never created must go, even if the first rollback failed."""
    with step("creating a Machine fails, and so does deleting what was cloned for it"):
        # Cluster API creates by server-side apply, which is a patch.
        creation = capi.cluster.refuse(("create", "patch"), capi.kind("Machine"))
        rollback = capi.cluster.refuse("delete", FAKE_MACHINE, FAKE_CONFIG)
        machine_set = capi.machine_set(replicas=1)
        eventually(creation.fired & ~machine_set.has_no_clones)

    with step("the MachineSet is scaled to 0"):
        machine_set.scale(0)
        settle()

    with step("the faults end, and the clones go"):
        creation.release()
        rollback.release()
        eventually(machine_set.has_no_clones, symptom=machine_set.has_machines(0) & machine_set.owns_clones)


@pytest.mark.extended
@known_bug(
    f"{UPSTREAM}/pull/11211",
    affects=["<1.9.6"],
    seen=["1.8.4"],
    passed=["1.13.4", "1.13.6", "1.14.2"],
    symptom="Each time a MachineSet fails to create an infrastructure machine, it leaves a bootstrap "
    "config behind.",
    workaround="Delete the bootstrap configs that the MachineSet owns itself and that no Machine names.",
)
def test_failed_infrastructure_clone_leaves_no_bootstrap_config(capi: ClusterApi, step: Steps) -> None:
    """A bootstrap config must not outlast the failed attempt for which it was cloned."""
    with step("creating a MachineSet's infrastructure machine fails three times"):
        creation = capi.cluster.refuse("create", FAKE_MACHINE)
        machine_set = capi.machine_set(replicas=1)
        eventually(creation.fired_times(3))

    with step("the MachineSet is scaled to 0"):
        machine_set.scale(0)
        settle()

    with step("no bootstrap config is left"):
        left = machine_set.has_machines(0) & machine_set.owns_a(FAKE_CONFIG)
        eventually(machine_set.has_no_clones, symptom=left)
