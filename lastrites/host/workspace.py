"""A private folder for one process's keys, kubeconfigs and etcd data, gone when that process is."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.host import occupancy, reaper

PREFIX = "lastrites-run-"
VARIABLE = "LASTRITES_WORKSPACE"

_open: list[Path] = []


def mark() -> dict[str, str]:
    """For a child's environment: how `lastrites clean` knows it for ours if the reaper was killed too."""
    return {VARIABLE: str(_open[0])} if _open else {}


def others_exist() -> bool:
    """Whether another process has one, as the workers of a run and their coordinator do."""
    folders = Path(tempfile.gettempdir()).glob(f"{PREFIX}*")
    return any(not each.name.startswith(f"{PREFIX}{os.getpid()}-") for each in folders)


class Workspace:
    def __init__(self) -> None:
        with _explained():
            self.path = Path(tempfile.mkdtemp(prefix=f"{PREFIX}{os.getpid()}-"))
            self._occupation = occupancy.occupy(self.path)
        self._removal = ("rm", "-rf", str(self.path))
        reaper.run_at_exit(*self._removal)
        _open.append(self.path)

    def folder(self, purpose: str) -> Path:
        with _explained():
            return Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self.path))

    def close(self) -> None:
        if self.path in _open:
            _open.remove(self.path)
            shutil.rmtree(self.path, ignore_errors=True)
            reaper.forget_command(*self._removal)
            os.close(self._occupation)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LastritesError(f"cannot make a temporary folder: {error}. TMPDIR moves it.") from error
