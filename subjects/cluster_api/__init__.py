"""Upstream's Cluster API manager, with fake providers."""

from collections.abc import Iterator
from functools import partial

from fakes.providers import Providers
from lastrites import Cluster
from lastrites.plugin.scenarios import subject_fixture
from lastrites.scenario.stage import Stage
from lastrites.subject import Choice, Subject
from subjects.cluster_api.build import DEFAULT, MODULE, obtain
from subjects.cluster_api.manager import NAME, footprint, start_manager
from subjects.cluster_api.world import ClusterApi

__all__ = ["ClusterApi"]

SUBJECT = Subject(
    NAME,
    obtain,
    Choice("release", DEFAULT),
    quiet_seconds=0.3,
    retry_seconds=5,
    module=MODULE,
    footprint=footprint,
)


@subject_fixture(SUBJECT)
def capi(lastrites_stage: Stage, cluster: Cluster) -> Iterator[ClusterApi]:
    """Cluster API's manager, and the means to make Machines for it."""
    stage = lastrites_stage
    manager = stage.lab.resident(partial(start_manager, stage))
    try:
        manager.controller.start()
        providers = Providers(cluster, manager.contract.version)
        stage.closing.callback(providers.queue.close)
        stage.checks.append(providers.queue.check)
        world = ClusterApi(stage, cluster, manager)
        stage.canaries.append(world.canary)
        yield world
    finally:
        if not manager.controller.running:
            stage.lab.evict()  # its webhooks would refuse every write of the clean-up
