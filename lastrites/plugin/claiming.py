"""How `check`'s workers share the checks: each is given all, and runs the first that no other has claimed.

xdist's schedulers deal a worker its next test as it begins one, so some would wait behind the slowest.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from lastrites import timeouts
from lastrites.errors import LastritesError

_UNDER_WAY = "a check is under way"
_LONGEST_WAIT = 10  # the first workers may have died


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    folder = item.config.rootpath  # this run's own
    _await_a_core(folder)
    return None if _claim(folder / f"check {item.session.items.index(item)}") else True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> None:
    (item.config.rootpath / _UNDER_WAY).touch()


@cache
def _await_a_core(folder: Path) -> None:
    """A control plane's start needs a whole one, and a check mostly waits. So some workers start later."""
    if not any(_claim(folder / f"core {number}") for number in range(os.cpu_count() or 1)):
        with suppress(LastritesError):
            timeouts.poll((folder / _UNDER_WAY).exists, _LONGEST_WAIT, str)


def _claim(ticket: Path) -> bool:
    with suppress(FileExistsError):
        ticket.touch(exist_ok=False)
        return True
    return False
