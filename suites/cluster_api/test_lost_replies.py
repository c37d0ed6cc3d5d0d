"""A write that is applied although its sender is told that it failed. The explorer found this."""

import pytest

from lastrites import Steps, eventually, known_bug, never
from subjects.cluster_api import ClusterApi
from subjects.cluster_api.objects import Machine

pytestmark = pytest.mark.extended

# No report was found, so this is the code that deletes the parts.
SOURCE = "https://github.com/kubernetes-sigs/cluster-api/blob/v1.14.2/core/reconcilers/machineset/machineset_controller.go#L1005"


@known_bug(
    SOURCE,
    seen=["1.8.4", "1.13.4", "1.13.6", "1.14.2"],
    symptom="After a timeout of the API server, a Machine is never provisioned, and its MachineSet fails "
    "with `failed to get InfrastructureMachine`.",
    workaround="Delete the Machine.",
)
def test_machine_keeps_its_parts_when_the_reply_to_its_creation_is_lost(
    capi: ClusterApi, step: Steps
) -> None:
    """A MachineSet must not delete the infrastructure of a Machine that it has in fact created."""
    with step("a MachineSet creates a Machine, and waits for the reply"):
        # Cluster API creates by server-side apply, which is a patch.
        reply = capi.cluster.hold_reply("patch", capi.kind("Machine"))
        machine_set = capi.machine_set(replicas=1)
        eventually(reply.fired & machine_set.has_machines(1))
        (machine,) = map(Machine.of, capi.cluster.objects(capi.kind("Machine")))

    with step("it is told that the creation failed, and the Machine keeps its infrastructure"):
        reply.fail()
        stripped = machine.live & machine.infrastructure.gone
        never(stripped, symptom=stripped & capi.manager.logged("failed to get InfrastructureMachine"))

    with step("a Machine is provisioned"):
        eventually(machine_set.has_provisioned_machines(1))
