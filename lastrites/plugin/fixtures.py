"""The fixtures that every scenario can ask for."""

from collections.abc import Iterator
from functools import partial

import pytest

from lastrites.plugin.scenarios import scenario_of
from lastrites.plugin.session import LAB, OBSTACLE
from lastrites.scenario.builtin import collector_canary
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.stage import Stage
from lastrites.scenario.steps import Steps
from lastrites.subject import KUBERNETES

STAGE = pytest.StashKey[Stage]()


@pytest.fixture
def lastrites_stage(request: pytest.FixtureRequest) -> Iterator[Stage]:
    """What the other fixtures are built on. A test that depends on it is a scenario, and gets a verdict."""
    if obstacle := request.config.stash.get(OBSTACLE, None):
        raise obstacle.with_traceback(None)
    lab, scenario = request.config.stash[LAB], scenario_of(request.node)
    assert scenario
    seen = scenario.bug is not None and scenario.bug.was_seen_on(lab.identify(scenario.subject))
    with Stage(lab, scenario.subject, bug_was_seen_here=seen) as stage:
        request.node.stash[STAGE] = stage
        yield stage


@pytest.fixture
def cluster(lastrites_stage: Stage) -> Cluster:
    """A namespace of the scenario's own in a real cluster, emptied afterwards."""
    cluster = Cluster(lastrites_stage)
    if lastrites_stage.subject is KUBERNETES:
        lastrites_stage.canaries.append(partial(collector_canary, cluster))
    return cluster


@pytest.fixture
def step(lastrites_stage: Stage) -> Steps:
    """`with step("what is true by the end of it"):` names a part of the scenario."""
    return Steps(lastrites_stage)
