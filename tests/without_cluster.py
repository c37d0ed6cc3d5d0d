"""A project whose scenarios need no cluster: the fixture that makes a test a scenario starts none."""

PRELUDE = """
import os, time
from pathlib import Path
import pytest
from lastrites.host.process import Process
from lastrites.deploy.registry import subject_fixture
from lastrites.plugin.session import ENVIRONMENT
from lastrites.scenario import run
from lastrites.subject import KUBERNETES, Build, Choice, Subject

@pytest.fixture
def lastrites_run(request, monkeypatch):
    monkeypatch.setattr(run, "_running", [run.ScenarioRun(request.config.stash[ENVIRONMENT], KUBERNETES)])

def subject(name):
    declared = Subject(name, lambda choice: Build(), Choice("release", "v1.0.0"), 1, 1)
    return subject_fixture(declared, name)(lambda lastrites_run: name)

red, blue = subject("red"), subject("blue")
"""


def project(folder, scenarios):
    (folder / "conftest.py").write_text('pytest_plugins = ["lastrites.plugin"]\n')
    (folder / "test_scenarios.py").write_text(PRELUDE + scenarios)
    return folder
