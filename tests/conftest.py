"""Fixtures for tests of the harness. They use a real control plane, but are not scenarios."""

from contextlib import closing

import pytest
from hypothesis import settings

from lastrites.environment.environment import Environment
from lastrites.host.sandbox import bubblewrap
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.run import ScenarioRun
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.stand_in_kind import StandIn
from tests.theirs import Theirs

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays on one worker, for its fixtures. So do all sandboxes: see docs/sandbox.md."""
    for item in items:
        is_sandboxed = item.get_closest_marker("sandboxed")
        item.add_marker(pytest.mark.xdist_group("sandboxed" if is_sandboxed else item.path.stem))
        if is_sandboxed and (obstacle := bubblewrap.obstacle()):
            item.add_marker(pytest.mark.skip(reason=f"no sandbox: {obstacle}"))


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    environment = Environment(Settings(results=tmp_path_factory.mktemp("results")))
    environment.prepare([KUBERNETES])
    yield environment
    environment.close()


@pytest.fixture
def run(environment):
    with ScenarioRun(environment, KUBERNETES) as run:
        yield run


@pytest.fixture
def sandbox(run):
    """What the `cluster` fixture is to a scenario, without the built-in controllers."""
    return Cluster(run)


@pytest.fixture(scope="module")
def cluster_of_theirs(tmp_path_factory):
    with closing(StandIn(tmp_path_factory.mktemp("existing"))) as stand_in:
        yield Theirs(stand_in)


@pytest.fixture
def theirs(cluster_of_theirs):
    """Every test also shows that the cluster is left as it was found."""
    before = cluster_of_theirs.state()
    yield cluster_of_theirs
    names, bystanders = cluster_of_theirs.state()
    assert (names ^ before[0], bystanders) == (set(), before[1])
