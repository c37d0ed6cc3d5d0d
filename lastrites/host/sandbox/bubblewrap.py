"""Where bubblewrap is, and what it can do on this machine."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.host import conda

VARIABLE = "LASTRITES_BWRAP"  # a bubblewrap to use instead of conda-forge's

# As its namespace's first process, a program takes all that it started with it when it ends.
APART = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
    *("--as-pid-1", "--die-with-parent", "--cap-drop", "ALL"),
)
_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")  # on, in Ubuntu 24.04


def program() -> str:
    return os.environ.get(VARIABLE) or str(conda.install("bubblewrap").program("bwrap"))


@functools.cache
def obstacle() -> str | None:
    """Why there can be no sandbox on this machine."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    return _complaint("--unshare-net")


@functools.cache
def has_overlays() -> bool:
    """They need bubblewrap 0.11 and Linux 5.11."""
    with tempfile.TemporaryDirectory() as folder:
        return not _complaint("--overlay-src", folder, "--tmp-overlay", folder)


def is_restricted() -> bool:
    return bool(os.geteuid()) and _RESTRICTION.exists() and _RESTRICTION.read_text().strip() == "1"


def remedy() -> str:
    if sys.platform != "linux":
        return "run it in a Linux virtual machine"
    if is_restricted():
        return f"allow user namespaces: sudo sysctl kernel.{_RESTRICTION.name}=0"
    return f"run it where user namespaces are allowed, which most containers forbid, or set {VARIABLE}"


def _complaint(*more: str) -> str | None:
    try:
        trial = [program(), *APART, "--ro-bind", "/", "/", "--proc", "/proc", *more, "/bin/sh", "-c", ":"]
        done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except (LastritesError, OSError) as error:
        return str(error)
    return (done.stderr.strip() or "bubblewrap does not work") if done.returncode else None
