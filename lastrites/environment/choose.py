"""The back end that the settings name."""

from importlib import import_module

from lastrites.environment.backend import Backend
from lastrites.settings import Settings

# Each is in the folder of its name, which is imported only if it is chosen.
BACKENDS = {"embedded": "Embedded", "kind": "KindBackend", "existing": "Existing"}


def choose_backend(settings: Settings) -> Backend:
    module = import_module(f"lastrites.environment.{settings.backend}.backend")
    backend: Backend = getattr(module, BACKENDS[settings.backend])(settings)
    return backend
