"""A private folder for one process's keys, kubeconfigs and etcd data, gone when that process is."""

import os
import shutil
import tempfile
from pathlib import Path

from lastrites.host import reaper

PREFIX = "lastrites-run-"


class Workspace:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=f"{PREFIX}{os.getpid()}-"))
        self._removal = ("rm", "-rf", str(self.path))
        reaper.run_at_exit(*self._removal)

    def folder(self, purpose: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self.path))

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        reaper.forget_command(*self._removal)
