"""What a run leaves on this machine when its reaper is killed with it."""

import contextlib
import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

import psutil

from lastrites.host import occupancy, workspace


def abandoned_workspaces() -> list[Path]:
    return sorted(filter(_is_abandoned, Path(tempfile.gettempdir()).glob(f"{workspace.PREFIX}*")))


def processes_of(workspaces: Collection[Path]) -> list[psutil.Process]:
    """Those that these runs started. A shell or a kubectl that only uses a run's files is not one."""
    marks, found = set(map(str, workspaces)), []
    for process in psutil.process_iter() if marks else ():
        with contextlib.suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get(workspace.VARIABLE) in marks:
                found.append(process)
    return found


def _is_abandoned(folder: Path) -> bool:
    named = re.fullmatch(rf"{workspace.PREFIX}(\d{{1,9}})-\w{{8}}", folder.name)
    try:
        if not named or folder.is_symlink() or not folder.is_dir() or folder.stat().st_uid != os.getuid():
            return False
        # The lock speaks for a run in another container too, and the id for one that has yet to lock.
        with occupancy.vacancy(folder) as vacant:
            return vacant and not _is_running(int(named[1]))
    except OSError:
        return False


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
