"""What `check` and `explore` add to pytest: the deletion contract, for the operator that they hand over."""

import pickle
from functools import cache
from pathlib import Path
from types import ModuleType

import pytest

from lastrites.names import OPERATOR_FILE

pytest_plugins = ["lastrites.plugin", "lastrites.plugin.short_ids"]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    if file_path != parent.config.rootpath / OPERATOR_FILE:
        return None
    collector = pytest.Module.from_parent(parent, path=file_path)
    collector.obj = _module(file_path)
    return collector


@cache
def _module(file: Path) -> ModuleType:
    """What a conftest.py and a test file would define."""
    # Not at the top: the plugins above are among what these import, and pytest must import those first.
    from lastrites import DeletionContract
    from lastrites.contract.declare import fixture_for

    declaration, module = pickle.loads(file.read_bytes()), ModuleType(file.stem)
    module.__file__ = str(file)
    vars(module)["operator"] = fixture_for(declaration, vars(module))
    contract = {"subject": declaration.description.name, "__module__": module.__name__}
    vars(module)["TestDeletion"] = type("TestDeletion", (DeletionContract,), contract)
    return module
