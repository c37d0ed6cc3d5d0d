import shutil

import psutil


def alive(process):
    """A container's first process may never collect an orphan that has ended."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def has_ended(pid):
    try:
        return not alive(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True


def bare_path(folder):
    """The PATH of a machine with no Go, kubectl, kind or container engine."""
    (folder / "bin").mkdir()
    for name in ("rm", "sleep"):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    return str(folder / "bin")
