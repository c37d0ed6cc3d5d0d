"""Upstream's cloud-controller-manager, with a fake cloud."""

from fakes.cloud import Cloud
from lastrites import Choice, Cluster, Installation, Subject, subject_fixture
from lastrites.kube.kinds import SERVICE, Json
from subjects.cloud_provider.build import DEFAULT, MODULE, NAME, obtain
from subjects.cloud_provider.manager import CloudProvider
from subjects.cloud_provider.services import CLEANUP_FINALIZER, Service

__all__ = ["RESYNC_SECONDS", "CloudProvider", "Service"]

RESYNC_SECONDS = 30


def _is_managed(service: Json) -> bool:
    """The manager also cleans up after a Service that used to be of this type."""
    finalizers = service["metadata"].get("finalizers", [])
    return service["spec"].get("type") == "LoadBalancer" or CLEANUP_FINALIZER in finalizers


SUBJECT = Subject(
    NAME,
    obtain,
    Choice("release", DEFAULT),
    quiet_seconds=0.2,
    retry_seconds=5,
    module=MODULE,
    builtin_controllers="none",
    keeps_running=False,  # an older manager's resync could set off the reported bug by itself
    acts_on={SERVICE: _is_managed},
    rival_lease="cloud-controller-manager",
)


@subject_fixture(SUBJECT)
def provider(cluster: Cluster) -> CloudProvider:
    """The cloud-controller-manager, and the cloud that it calls."""
    run = cluster.run
    run.needs_own_subject("see and hold the calls to the cloud")
    cluster.plane.admit_balancers()
    cloud = Cloud(run)
    run.lifetime.callback(cloud.server.close)
    run.waiter.health_checks.append(cloud.server.check)
    installation = Installation.of(run)
    installation.start(cloud.environment)
    provider = CloudProvider(cluster, cloud, installation.controller(NAME))
    run.liveness.canaries.append(provider.canary)
    return provider
