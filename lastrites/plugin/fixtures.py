"""The fixtures that every scenario can ask for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pytest

from lastrites import DeletionContract
from lastrites.deploy.registry import SUBJECTS, fixture_of
from lastrites.errors import LastritesError
from lastrites.plugin.session import ENVIRONMENT, OBSTACLE
from lastrites.results.scenarios import scenario_of, setup_of
from lastrites.scenario.builtin import ControllerManager, collector_canary
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.run import ScenarioRun
from lastrites.scenario.simulated import Kubelet, Storage
from lastrites.scenario.steps import Steps
from lastrites.subject import KUBERNETES

RUN = pytest.StashKey[ScenarioRun]()


@pytest.fixture
def lastrites_run(request: pytest.FixtureRequest, sample_file: str | None) -> Iterator[ScenarioRun]:
    """What the other fixtures are built on. A test that depends on it is a scenario, and gets a verdict."""
    if obstacle := request.config.stash.get(OBSTACLE, None):
        raise obstacle.with_traceback(None)
    environment, scenario = request.config.stash[ENVIRONMENT], scenario_of(request.node)
    assert scenario
    seen = scenario.bug is not None and scenario.bug.was_seen_on(environment.identify(scenario.subject))
    setup = setup_of(request.node, scenario.subject)
    setup.admit_version(environment.kubernetes)
    with ScenarioRun(environment, scenario.subject, setup) as run:
        run.remarks.bug_was_seen_here = seen
        request.node.stash[RUN] = run
        if sample_file:
            run.build = run.subject.with_sample(run.build, sample_file)
        if setup.full:
            environment.plane().admit_setup(setup)
        yield run


@pytest.fixture
def cluster(lastrites_run: ScenarioRun) -> Cluster:
    """A namespace of the scenario's own in a real cluster, emptied afterwards."""
    cluster = Cluster(lastrites_run)
    if lastrites_run.subject is KUBERNETES:
        lastrites_run.liveness.canaries.append(partial(collector_canary, cluster))
    return cluster


@pytest.fixture
def controller_manager(cluster: Cluster) -> ControllerManager:
    """Kubernetes' own controllers, to stop, start or hold."""
    return ControllerManager(cluster)


@pytest.fixture
def kubelet(lastrites_full_cluster: None, cluster: Cluster) -> Kubelet:
    """Holds or fails a Pod's start, finish or stop, in a full cluster."""
    return Kubelet(cluster)


@pytest.fixture
def storage(lastrites_full_cluster: None, cluster: Cluster) -> Storage:
    """Holds or fails a step in the life of a volume, in a full cluster."""
    return Storage(cluster)


@pytest.fixture
def step(lastrites_run: ScenarioRun) -> Steps:
    """`with step("what is true by the end of it"):` names a part of the scenario."""
    return lastrites_run.steps


@pytest.fixture
def sample_file() -> str | None:
    """Parametrize this to give a declared subject another sample than its own."""
    return None


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """The contract is held to each of its subject's samples, unless its class has chosen some."""
    fixture = (
        fixture_of(metafunc.cls.subject)
        if metafunc.cls and issubclass(metafunc.cls, DeletionContract)
        else None
    )
    chosen = any(
        "sample_file" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize") if mark.args
    )
    if fixture and not chosen:
        with suppress(LastritesError):  # the run stops with it once its subjects are prepared
            if len(names := SUBJECTS[fixture].sample_names()) > 1:
                metafunc.parametrize("sample_file", list(names))
