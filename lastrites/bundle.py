"""The bundled suites: inside the package when it is installed, beside it in a checkout."""

import os
import pkgutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from lastrites.host import cache

_PACKAGE = Path(__file__).parent

ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SUITES = ROOT / "suites"


def subjects() -> list[str]:
    """The module of each bundled subject. A new one needs only its folder."""
    return [f"subjects.{each.name}" for each in pkgutil.iter_modules([str(ROOT / "subjects")])]


def rooted_at(folder: Path) -> list[str]:
    """pytest's arguments for a run to which no configuration of the working folder's own project applies."""
    return [
        f"--config-file={os.devnull}",
        f"--rootdir={folder}",
        f"--confcutdir={folder}",
        "-plastrites.host.garbage",
        "-pno:unraisableexception",  # it spends a moment on garbage collection at every exit
        "--no-header",
    ]


def pytest_args(args: Sequence[str]) -> list[str]:
    """pytest's arguments for the files that `args` names, or else for all the bundled suites.

    `suites/...` always means a bundled one.
    """
    return [
        *rooted_at(ROOT),
        f"--override-ini=cache_dir={cache.entry('pytest')}",
        "-plastrites.plugin.bundled",
        *(_located(arg, after=before) for before, arg in pairwise(["", *args])),
    ]


def _located(arg: str, *, after: str) -> str:
    bundled = arg.partition("/")[0] == SUITES.name and after not in ("--deselect", "--results", "-k")
    return str(ROOT / arg) if bundled else arg
