"""What `lastrites run` adds to pytest: the bundled subjects and suites, wherever the package is installed."""

import runpy
import sys

import pytest

from lastrites import bundle

# pytest would read the bundled conftest.py only for files below it, and a finding's scenario is elsewhere.
sys.path.insert(0, str(bundle.ROOT))
pytest_plugins = runpy.run_path(str(bundle.ROOT / "conftest.py"))["pytest_plugins"]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    named = early_config.known_args_namespace.file_or_dir
    if not named:
        named.append(str(bundle.SUITES))
        args.insert(0, str(bundle.SUITES))


def pytest_sessionstart(session: pytest.Session) -> None:
    """Show scenarios as `suites/...`, not by the way to them from the working folder."""
    config = session.config
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.startpath = config.rootpath
    vars(config)["cwd_relative_nodeid"] = lambda nodeid: nodeid  # pytest has no setting for this
