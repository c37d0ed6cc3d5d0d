"""From v1.12.0 the Machine controller loads a Machine's owner before all else, even to delete it.

The report blames a forced or paused delete. A maintainer answers that neither removes the MachineSet's
finalizer, and that whoever removes it by hand must remove the owner references too. Both sides are here.
"""

import pytest

from lastrites import Steps, eventually, known_bug, never, settle
from subjects.cluster_api import ClusterApi

REPORT = "https://github.com/kubernetes-sigs/cluster-api/issues/13405"
pytestmark = pytest.mark.report("A Machine outlives its MachineSet", REPORT)


@known_bug(
    REPORT,
    affects=[">=1.12"],
    seen=["1.13.4", "1.13.5", "1.13.6", "1.14.2"],
    passed=["1.8.4"],
    disputed="a maintainer holds that removing a MachineSet's finalizer by hand is unsupported",
    symptom="A Machine whose MachineSet has gone stays terminating, and the manager logs `failed to "
    "retrieve owner MachineSet`.",
    workaround="Remove the Machine's owner reference. Keep its finalizer, or its infrastructure is left "
    "behind.",
)
def test_machine_goes_after_its_machineset_is_gone(capi: ClusterApi, step: Steps) -> None:
    """A Machine must finish deleting even when its owner went first."""
    with step("a MachineSet has one provisioned Machine"):
        machine_set = capi.machine_set(replicas=1)
        machine = machine_set.only_machine()

    with step("the MachineSet is paused, deleted and stripped of its finalizer"):
        machine_set.pause()
        machine_set.delete()
        machine_set.strip_finalizers()
        eventually(machine_set.gone)

    with step("the Machine finishes deleting"):
        owner_missed = capi.manager.logged("failed to retrieve owner MachineSet", about=machine, times=2)
        eventually(machine.gone_with_its_parts, symptom=machine.stuck_on_its_finalizer & owner_missed)


def test_force_deleted_machineset_takes_its_machines_with_it(capi: ClusterApi, step: Steps) -> None:
    """A delete with no grace period still runs the MachineSet's finalizer."""
    with step("a MachineSet has one provisioned Machine"):
        machine_set = capi.machine_set(replicas=1)
        machine = machine_set.only_machine()

    with step("the MachineSet is deleted with a grace period of 0"):
        machine_set.delete(grace_seconds=0)

    with step("everything goes"):
        eventually(machine_set.gone & machine.gone_with_its_parts)


def test_paused_machineset_waits_until_it_is_unpaused(capi: ClusterApi, step: Steps) -> None:
    """A paused MachineSet and its Machine outlast a delete, and go once it is unpaused."""
    if capi.version_is("<1.9"):
        pytest.skip("MachineSets have no finalizer before v1.9")

    with step("a MachineSet has one provisioned Machine"):
        machine_set = capi.machine_set(replicas=1)
        machine = machine_set.only_machine()

    with step("the MachineSet is paused and deleted, and both stay"):
        machine_set.pause()
        machine_set.delete()
        never(machine_set.gone | machine.terminating | machine.gone)

    with step("it is unpaused, and both go"):
        machine_set.unpause()
        eventually(machine_set.gone & machine.gone_with_its_parts)


def test_removing_the_owner_reference_frees_the_machine(capi: ClusterApi, step: Steps) -> None:
    """The maintainer's workaround: a Machine whose owner references are removed finishes deleting."""
    with step("a MachineSet has one provisioned Machine"):
        machine_set = capi.machine_set(replicas=1)
        machine = machine_set.only_machine()

    with step("the MachineSet is removed by force, and the collector deletes the Machine"):
        machine_set.pause()
        machine_set.delete()
        machine_set.strip_finalizers()
        eventually(machine_set.gone & (machine.terminating | machine.gone))
        settle()

    with step("the Machine's owner references are removed, if it is still there"):
        machine.strip_owners()

    with step("the Machine finishes deleting"):
        eventually(machine.gone_with_its_parts)
