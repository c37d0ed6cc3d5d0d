"""The back end that the settings name."""

from lastrites.backends.backend import Backend
from lastrites.backends.embedded import Embedded
from lastrites.settings import Settings

BACKENDS: dict[str, type[Backend]] = {"embedded": Embedded}


def choose_backend(settings: Settings) -> Backend:
    return BACKENDS[settings.backend](settings)
