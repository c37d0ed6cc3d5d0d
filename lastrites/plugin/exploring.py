"""Running the scenarios that `lastrites explore` writes."""

from dataclasses import replace

import pytest

from lastrites.plugin.options import SETTINGS
from lastrites.subject import Choice


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "found_on(kubernetes, subject, what, flags): the versions that a finding runs on by default",
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """A finding runs on the versions on which it was found, unless the command line names others."""
    for mark in (mark for item in items for mark in item.iter_markers("found_on")):
        settings, found = config.stash[SETTINGS], mark.kwargs
        if settings.backend == "embedded":
            settings = replace(settings, kubernetes=settings.kubernetes or found["kubernetes"])
        if "what" in found and found["subject"] not in settings.choices:
            choice = Choice.parse(found["what"], config.invocation_params.dir)
            settings = replace(settings, choices={**settings.choices, found["subject"]: choice})
        if "flags" in found:
            settings = replace(settings, flags={found["subject"]: tuple(found["flags"]), **settings.flags})
        config.stash[SETTINGS] = settings
