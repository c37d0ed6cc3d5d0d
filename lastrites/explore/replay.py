"""What the scenarios that the explorer writes are made of. Users keep those files, so these names stay."""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.explore.plan import Plan, PlannedFault
from lastrites.explore.state import Reference
from lastrites.explore.trial import Trial
from lastrites.kube.kinds import Json
from lastrites.scenario.run import running

__all__ = ["Plan", "PlannedFault", "plugins_of", "replay"]


def replay(
    workload: Callable[[], object],
    fault: Plan | None,
    expect: dict[str, Json] | None = None,
    ends_by_deleting: Sequence[Sequence[str]] = (),
) -> None:
    """Run the workload with the plan's faults. `expect` says what must hold after which step."""
    Trial(running(), fault or Plan(), Reference(expect or {}), ends_by_deleting).perform(workload)


def plugins_of(project: str | None = None, *conftests: str) -> list[str]:
    """For `pytest_plugins`: a project's fixtures, or the bundled ones, wherever the scenario lies."""
    if project is None:
        return ["lastrites.plugin.bundled"]
    if project not in sys.path:
        sys.path.append(project)
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    return ["lastrites.plugin", *(_load(Path(each)) for each in conftests if each not in loaded)]


def _load(conftest: Path) -> str:
    name = f"lastrites_conftest_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, conftest)
    if not (spec and spec.loader and conftest.exists()):
        raise BadInput(f"{conftest} has gone: give plugins_of() the project's new folder")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return name
