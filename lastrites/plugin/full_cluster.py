"""The mark `full_cluster`, by which a scenario asks for a cluster where Pods run."""

from collections import defaultdict
from collections.abc import Generator

import pytest

from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError
from lastrites.plugin.fixtures import RUN
from lastrites.results.scenarios import scenario_of, setup_of
from lastrites.scenario.missing_controllers import explain_absence
from lastrites.scenario.outcomes import WrongState
from lastrites.subject import Subject


def pytest_configure(config: pytest.Config) -> None:
    arguments = "feature_gates={}, api_server=[], controller_manager=[], since=None"
    config.addinivalue_line("markers", f"full_cluster({arguments}): Pods run in it")


@pytest.fixture
def lastrites_full_cluster() -> None:
    """A fixture that depends on this implies the mark."""


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    _group_by_setup(items)  # before any plugin that shuffles
    yield


def _group_by_setup(items: list[pytest.Item]) -> None:
    """A change of set-up costs a new control plane. Only scenarios of one subject are reordered."""
    positions: dict[Subject, list[int]] = defaultdict(list)
    for at, item in enumerate(items):
        if scenario := scenario_of(item):
            positions[scenario.subject].append(at)
    for subject, its_positions in positions.items():
        ordered = sorted((items[at] for at in its_positions), key=lambda item: _rank(item, subject))
        for at, item in zip(its_positions, ordered, strict=True):
            items[at] = item


def _rank(item: pytest.Item, subject: Subject) -> tuple[object, ...]:
    try:
        setup = setup_of(item, subject)
    except LastritesError:  # its verdict will say so
        setup = ClusterSetup()
    return setup.full, setup.api_server, setup.controller_manager, setup.feature_gates


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if not (run := pyfuncitem.stash.get(RUN, None)):
        return (yield)
    if run.clusters.setup.full:
        run.clusters.environment.plane().await_builtin_controllers()
    try:
        return (yield)
    except WrongState as wrong:
        if absence := explain_absence(run, wrong):
            raise LastritesError(absence) from None
        raise
