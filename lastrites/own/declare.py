"""`declare_subject`: a few lines in a conftest.py that make a controller the subject of its own tests."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lastrites.own.declaration import Declaration, Words, footprint
from lastrites.own.world import Operator
from lastrites.plugin.scenarios import subject_fixture
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.conditions import Condition
from lastrites.scenario.objects import Object
from lastrites.scenario.stage import Stage
from lastrites.subject import Choice, Subject

_TAKEN = ("kubernetes", "cluster", "step", "scenario", "request", "under_test")


def declare_subject(
    name: str,
    *,
    command: Words,
    sample: str | Path,
    crds: str | Path | Sequence[str | Path] = (),
    flags: Words = (),
    env: Mapping[str, str] | None = None,
    ready: str | Callable[[], object] | None = None,
    reconciled: Callable[[Object], Condition] | None = None,
    keeps: str | Sequence[str] = (),
    quiet_seconds: float = 0.5,
    retry_seconds: float = 2,
    timeout_seconds: float = 20,
) -> Any:
    """Make the fixture that starts a controller, and assign it to a variable in conftest.py.

    The fixture is called `name`, with `_` for `-`, and gives an `Operator`. Paths are relative to the
    calling file. docs/your-controller.md describes each argument.
    """
    __tracebackhide__ = True
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII) or fixture_name(name) in _TAKEN:
        raise ValueError(f"{name!r} cannot name a subject: use letters, digits and -, and none of {_TAKEN}")
    if not min(quiet_seconds, retry_seconds, timeout_seconds) > 0:
        raise ValueError("quiet_seconds, retry_seconds and timeout_seconds must be above 0")
    folder = Path(sys._getframe(1).f_code.co_filename).absolute().parent
    declaration = Declaration(
        name=name,
        folder=folder,
        command=command,
        flags=flags,
        env={key: str(value) for key, value in (env or {}).items()},
        crds=[crds] if isinstance(crds, str | Path) else crds,
        sample=sample,
        ready=ready,
        reconciled=reconciled,
        keeps=[keeps] if isinstance(keeps, str) else keeps,
        timeout_seconds=timeout_seconds,
    )
    subject = Subject(
        name,
        declaration.obtain,
        Choice("folder", path=folder),
        quiet_seconds,
        retry_seconds,
        footprint=footprint,
    )

    def start(lastrites_stage: Stage, cluster: Cluster) -> Operator:
        """A controller declared with lastrites.declare_subject, started afresh for this scenario."""
        operator = Operator(declaration, lastrites_stage, cluster)
        operator._start()
        return operator

    return subject_fixture(subject, fixture_name(name))(start)


def fixture_name(subject: str) -> str:
    return subject.replace("-", "_")
