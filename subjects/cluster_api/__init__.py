"""Upstream's Cluster API manager, with fake providers."""

from fakes.providers import FAKE_CONFIG, FAKE_MACHINE, Providers
from lastrites import Choice, Cluster, Installation, Subject, subject_fixture
from lastrites.kube.kinds import CRD
from subjects.cluster_api.build import MODULE, NAME, obtain
from subjects.cluster_api.contract import MACHINES_CRD, Contract
from subjects.cluster_api.machines import ClusterApi

__all__ = ["ClusterApi"]

SUBJECT = Subject(
    NAME,
    obtain,
    Choice("release", MODULE.release),
    quiet_seconds=0.3,
    retry_seconds=5,
    module=MODULE.path,
    keeps_running=True,
)


@subject_fixture(SUBJECT)
def capi(cluster: Cluster) -> ClusterApi:
    """Cluster API's manager, and the means to make Machines for it."""
    run, plane = cluster.run, cluster.plane
    installation = Installation.of(run)
    contract = Contract.of(
        plane.crds.get(MACHINES_CRD) or plane.api.request("GET", CRD.path(name=MACHINES_CRD))
    )
    if not installation.started:
        _await_collector(cluster, contract)
    installation.start()
    providers = Providers(cluster, contract.version)
    run.lifetime.callback(providers.queue.close)
    run.waiter.health_checks.append(providers.queue.check)
    capi = ClusterApi(cluster, installation.controller(NAME), contract)
    run.liveness.canaries.append(capi.canary)
    return capi


def _await_collector(cluster: Cluster, contract: Contract) -> None:
    """A collector that knew these kinds in an earlier run watches each again only after a back-off."""
    samples = [kind.manifest("sample", spec={}) for kind in (FAKE_MACHINE, FAKE_CONFIG)]
    if cluster.run.build.programs:  # a manager that is running already would give these finalizers
        samples.append(contract.machine_manifest("sample", "sample"))
        for kind in ("MachineSet", "MachineDeployment"):
            samples.append(contract.group_manifest(kind, "sample", "sample", 0))
    for each in samples:
        each["metadata"]["namespace"] = cluster.namespace
    cluster.plane.await_collected(samples)
