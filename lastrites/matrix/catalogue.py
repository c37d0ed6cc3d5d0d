"""The scenarios that some pytest arguments select, found without starting or downloading anything."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from lastrites import bundle
from lastrites.deploy.registry import SUBJECTS
from lastrites.errors import BadInput
from lastrites.results.scenarios import Scenario, scenario_of


@dataclass(frozen=True)
class Listed:
    scenario: Scenario
    nodeid: str
    path: Path


def collect(args: Sequence[str]) -> list[Listed]:
    found: list[Listed] = []

    class Collector:
        def pytest_collection_finish(self, session: pytest.Session) -> None:
            for item in session.items:
                if scenario := scenario_of(item):
                    found.append(Listed(scenario, item.nodeid, item.path))

    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        code = pytest.main(bundle.pytest_args(["--collect-only", "-qq", *args]), [Collector()])
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise BadInput(said.getvalue().strip())
    return found


def subject_names() -> set[str]:
    """Complete once anything has been collected."""
    return {subject.name for subject in SUBJECTS.values()}
