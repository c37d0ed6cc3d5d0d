"""Upstream's cloud-controller-manager, with a fake cloud."""

from fakes.cloud import Cloud
from lastrites import Cluster, Controller
from lastrites.plugin.scenarios import subject_fixture
from lastrites.scenario.stage import Stage
from lastrites.subject import Choice, Subject
from subjects.cloud_provider.build import DEFAULT, MODULE, obtain
from subjects.cloud_provider.world import CloudProvider, Service

__all__ = ["RESYNC_SECONDS", "CloudProvider", "Service"]

NAME = "cloud-provider"
RESYNC_SECONDS = 30

SUBJECT = Subject(
    NAME,
    obtain,
    Choice("release", DEFAULT),
    quiet_seconds=0.2,
    retry_seconds=5,
    module=MODULE,
    needs_builtin_controllers=False,
)


@subject_fixture(SUBJECT)
def provider(lastrites_stage: Stage, cluster: Cluster) -> CloudProvider:
    """A manager of the scenario's own: an older one's resync could set off the reported bug by itself."""
    stage, proxy = lastrites_stage, cluster.plane.proxy
    stage.needs_own_subject("see and hold the calls to the cloud")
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
