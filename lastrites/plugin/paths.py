"""Lets `pytest --results DIR` work when DIR exists.

pytest looks for its configuration and conftest.py before a conftest.py has told it our options, and takes
DIR for the place to look. So this module alone is loaded in every run, through an entry point. It adds no
option, and acts only in a project that uses lastrites.
"""

from pathlib import Path

import pytest

from lastrites.names import KUBECONFIG_FLAGS

_TAKE_A_PATH = ("--results", "--kubernetes", *KUBECONFIG_FLAGS)
_SET_UP_FILES = ("conftest.py", "pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_AGAIN_WITH = pytest.StashKey[list[str]]()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    folder, known = early_config.invocation_params.dir, early_config.known_args_namespace
    joined: list[str] = []
    for arg in early_config.invocation_params.args:
        if joined and joined[-1] in _TAKE_A_PATH and arg in known.file_or_dir and (folder / arg).exists():
            joined[-1] += f"={arg}"
        else:
            joined.append(arg)
    if len(joined) < len(early_config.invocation_params.args) and _uses_lastrites(folder):
        # This attempt has already chosen its root and its configuration, so it only starts the next.
        early_config.stash[_AGAIN_WITH] = joined
        args[:], known.noconftest = [], True


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if _AGAIN_WITH not in config.stash:
        return None
    return pytest.main(config.stash[_AGAIN_WITH], list(config.invocation_params.plugins or ()))


def _uses_lastrites(folder: Path) -> bool:
    files = [each / name for each in (folder, *folder.parents) for name in _SET_UP_FILES]
    return any(
        each.is_file() and b"lastrites" in each.read_bytes()
        for each in (*files, *folder.glob("test*/conftest.py"))
    )
