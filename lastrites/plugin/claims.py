"""What a fixture checks while it sets the scene is no claim of the scenario's."""

import pytest

from lastrites.history.claims import Claims
from lastrites.plugin.fixtures import RUN


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if run := item.stash.get(RUN, None):
        run.history.claims = Claims()
