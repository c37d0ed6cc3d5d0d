"""Gives pytest our options, and keeps the settings that they amount to."""

from dataclasses import replace

import pytest

from lastrites import timeouts
from lastrites.errors import BadInput
from lastrites.options import RUN_OPTIONS, SINGLE_RUN_OPTIONS, add_options, settings_of
from lastrites.plugin.backend_options import with_backend_options
from lastrites.settings import Settings

SETTINGS = pytest.StashKey[Settings]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser.getgroup("lastrites").addoption, (*RUN_OPTIONS, *SINGLE_RUN_OPTIONS))


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    try:
        settings = with_backend_options(settings_of(config.option, config.invocation_params.dir), config)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[SETTINGS] = replace(settings, worker=getattr(config, "workerinput", {}).get("workerid", ""))
    timeouts.scale = config.option.timeout_scale
