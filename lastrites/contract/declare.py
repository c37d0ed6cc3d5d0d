"""`declare_subject`: a few lines in a conftest.py that make a controller the subject of its own tests."""

import os
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from lastrites.contract.operator import Operator
from lastrites.deploy.declaration import Command, Declaration, Words
from lastrites.deploy.registry import subject_fixture
from lastrites.deploy.sources import read_samples
from lastrites.history.conditions import Condition
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.objects import Object
from lastrites.subject import Choice, Subject

RESERVED = ("kubernetes", "cluster", "step", "scenario", "request", "under_test", "sample_file")

Paths = str | Path | Sequence[str | Path]


def declare_subject(
    name: str,
    *,
    command: Command | Mapping[str, Command],
    sample: str | Path,
    kind: str | None = None,
    manifests: Paths = (),
    crds: Paths = (),
    folder: str | Path = ".",
    flags: Words = (),
    env: Mapping[str, str] | None = None,
    open_ports: Collection[int] | Literal[True] = (),
    full_cluster: bool | None = None,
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
    fixture = name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII) or fixture in RESERVED:
        raise ValueError(f"{name!r} cannot name a subject: use letters, digits and -, and none of {RESERVED}")
    if not min(quiet_seconds, retry_seconds, timeout_seconds) > 0:
        raise ValueError("quiet_seconds, retry_seconds and timeout_seconds must be above 0")
    home = Path(os.path.normpath(Path(sys._getframe(1).f_code.co_filename).absolute().parent / folder))
    declaration = Declaration(
        name=name,
        folder=home,
        commands=command if isinstance(command, Mapping) else {"": command},
        flags=flags,
        env={key: str(value) for key, value in (env or {}).items()},
        manifests=_listed(manifests),
        crds=_listed(crds),
        sample=sample,
        kind=kind,
        ready=ready,
        open_ports=open_ports,
    )
    module = declaration.module
    subject = Subject(
        name,
        declaration.obtain,
        Choice("release", module.release) if module else Choice("folder", path=home),
        quiet_seconds,
        retry_seconds,
        timeout_seconds,
        module=module.path if module else None,
        builtin_controllers="full"
        if (bool(manifests) if full_cluster is None else full_cluster)
        else "small",
        reconciled=reconciled,
        keeps=[keeps] if isinstance(keeps, str) else keeps,
    )

    def start(cluster: Cluster, sample_file: str | Path | None) -> Operator:
        """A controller declared with lastrites.declare_subject, started afresh for this scenario."""
        if sample_file:
            cluster.run.build = replace(cluster.run.build, samples=read_samples(home / sample_file))
        return Operator(cluster)

    return subject_fixture(subject, fixture)(start)


def _listed(paths: Paths) -> Sequence[str | Path]:
    return [paths] if isinstance(paths, str | Path) else paths
