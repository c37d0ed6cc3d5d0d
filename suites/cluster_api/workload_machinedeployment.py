"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

import pytest

from lastrites import Steps, eventually
from subjects.cluster_api import ClusterApi


# The deprecated conditions are written only in passing states, so they show who won a race.
@pytest.mark.workload(
    shortcuts=["--feature-gates=ReconcilerRateLimiting=false"], unreliable=["status.deprecated"]
)
def machinedeployment(capi: ClusterApi, step: Steps) -> None:
    """A MachineDeployment is created, provisioned and deleted with its Machine."""
    with step("a MachineDeployment is created, and its Machine is provisioned"):
        deployment = capi.machine_deployment(replicas=1)
        eventually(deployment.has_provisioned_machines(1))

    with step("it is deleted"):
        deployment.delete()
        eventually(deployment.gone & deployment.has_machines(0))
