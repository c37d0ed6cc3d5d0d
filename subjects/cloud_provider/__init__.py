"""Upstream's cloud-controller-manager, with a fake cloud."""

from fakes.cloud import Cloud
from lastrites import Cluster, Controller
from lastrites.kube.kinds import SERVICE, Json
from lastrites.plugin.scenarios import subject_fixture
from lastrites.scenario.stage import Stage
from lastrites.subject import Choice, Footprint, Subject
from subjects.cloud_provider.build import DEFAULT, MODULE, obtain
from subjects.cloud_provider.world import CLEANUP_FINALIZER, CloudProvider, Service

__all__ = ["RESYNC_SECONDS", "CloudProvider", "Service"]

NAME = "cloud-provider"
RESYNC_SECONDS = 30


def _is_managed(service: Json) -> bool:
    """The manager also cleans up after a Service that used to be of this type."""
    finalizers = service["metadata"].get("finalizers", [])
    return service["spec"].get("type") == "LoadBalancer" or CLEANUP_FINALIZER in finalizers


_FOOTPRINT = Footprint(acts_on={SERVICE: _is_managed}, rival_lease="cloud-controller-manager")

SUBJECT = Subject(
    NAME,
    obtain,
    Choice("release", DEFAULT),
    quiet_seconds=0.2,
    retry_seconds=5,
    module=MODULE,
    needs_builtin_controllers=False,
    footprint=lambda build: _FOOTPRINT if build.command else Footprint(),
)


@subject_fixture(SUBJECT)
def provider(lastrites_stage: Stage, cluster: Cluster) -> CloudProvider:
    """A manager of the scenario's own: an older one's resync could set off the reported bug by itself."""
    stage, proxy = lastrites_stage, cluster.plane.proxy
    stage.needs_own_subject("see and hold the calls to the cloud")
    cluster.plane.admit_balancers()
    cloud = Cloud(stage)
    stage.closing.callback(cloud.server.close)
    stage.checks.append(cloud.server.check)
    command = [
        *stage.build.command,
        f"--kubeconfig={proxy.kubeconfig(NAME)}",
        "--cloud-provider=lastrites",
        "--controllers=service",
        "--leader-elect=false",
        "--secure-port=0",
        "--webhook-secure-port=0",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
        "-v=2",
        *stage.build.flags,
    ]
    manager = Controller(
        NAME,
        command,
        stage.lab.tap,
        ready=lambda: proxy.watched_by(NAME) >= {"services", "nodes"},
        env=cloud.environment,
    )
    stage.closing.callback(manager.kill)
    manager.start()
    world = CloudProvider(cluster, cloud, manager)
    stage.canaries.append(world.canary)
    return world
