"""pytest's part in `lastrites explore`: being one of its workers, and running its findings."""

import os
from dataclasses import replace

import pytest

from lastrites.plugin.options import SETTINGS
from lastrites.subject import Choice

JOBS_VARIABLE = "LASTRITES_EXPLORER_JOBS"
WORKLOAD_VARIABLE = "LASTRITES_EXPLORER_WORKLOAD"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "found_on(kubernetes, subject, what, flags): the versions that a finding runs on by default",
    )
    # Taken out of the environment, so that no pytest that a subject runs thinks itself a worker.
    if jobs := os.environ.pop(JOBS_VARIABLE, None):
        from lastrites.explore.worker import Worker

        config.pluginmanager.register(Worker(jobs, os.environ.pop(WORKLOAD_VARIABLE)), "lastrites-worker")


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
