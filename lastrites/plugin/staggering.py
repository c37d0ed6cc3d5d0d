"""For `check`'s workers. A control plane's start needs a whole core, and a check mostly waits.

So the workers that have the first and slowest checks start theirs first, and the others a moment later.
"""

import os
from collections.abc import Generator
from contextlib import suppress

import pytest

from lastrites import timeouts
from lastrites.errors import LastritesError

_FIRST_DEAL = 2  # how many checks xdist gives each worker to begin with
_LONGEST_WAIT = 10  # the first workers may have died


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    begun = item.config.rootpath / "a check has begun"
    if item.session.items.index(item) >= _FIRST_DEAL * (os.cpu_count() or 1):
        with suppress(LastritesError):
            timeouts.poll(begun.exists, _LONGEST_WAIT, str)
    try:
        return (yield)
    finally:
        begun.touch()
