"""What `lastrites run` adds to pytest: the bundled subjects and suites, wherever the package is installed."""

import re
import runpy
import sys

import pytest

from lastrites import bundle

# pytest would read the bundled conftest.py only for files below it, and a finding's scenario is elsewhere.
sys.path.insert(0, str(bundle.ROOT))
pytest_plugins = [
    *runpy.run_path(str(bundle.ROOT / "conftest.py"))["pytest_plugins"],
    "lastrites.plugin.short_ids",
]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    named = early_config.known_args_namespace.file_or_dir
    if not named:
        named.append(str(bundle.SUITES))
        args.insert(0, str(bundle.SUITES))
    suites = {
        name: bundle.SUITES / name.replace("-", "_") for name in named if re.fullmatch(r"[a-z][\w-]*", name)
    }
    for name, folder in suites.items():
        if folder.is_dir():  # a suite's name means all of it
            named[named.index(name)] = args[args.index(name)] = str(folder)
            args.append("--all")
