"""Fixtures for tests of the harness. They use a real control plane, but are not scenarios."""

import pytest
from hypothesis import settings

from lastrites.scenario.cluster import Cluster
from lastrites.scenario.lab import Lab
from lastrites.scenario.stage import Stage
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    lab = Lab(Settings(results=tmp_path_factory.mktemp("results")))
    lab.prepare([KUBERNETES])
    yield lab
    lab.close()


@pytest.fixture
def stage(lab):
    with Stage(lab, KUBERNETES) as stage:
        yield stage


@pytest.fixture
def sandbox(stage):
    """What the `cluster` fixture is to a scenario, without the built-in controllers."""
    return Cluster(stage)
