"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

import pytest

from lastrites import Steps, eventually
from subjects.cluster_api import ClusterApi


# The deprecated conditions are written only in passing states, so they show who won a race.
@pytest.mark.workload(
    shortcuts=["--feature-gates=ReconcilerRateLimiting=false"], unreliable=["status.deprecated"]
)
def machineset(capi: ClusterApi, step: Steps) -> None:
    """A MachineSet is created, provisioned, scaled to 0 and deleted."""
    with step("a MachineSet is created, and its Machine is provisioned"):
        machine_set = capi.machine_set(replicas=1)
        eventually(machine_set.has_provisioned_machines(1))

    with step("it is scaled to 0"):
        machine_set.scale(0)
        eventually(machine_set.has_machines(0))

    with step("it is deleted"):
        machine_set.delete()
        eventually(machine_set.gone)
