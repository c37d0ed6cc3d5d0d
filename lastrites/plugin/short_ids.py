"""For scenarios that lie outside the working folder: show their ids, and not the way to them from there."""

import pytest


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.startpath = config.rootpath
    vars(config)["cwd_relative_nodeid"] = lambda nodeid: nodeid  # pytest has no setting for this
