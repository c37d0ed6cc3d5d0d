"""The bundled suites: inside the package when it is installed, beside it in a checkout."""

import os
from collections.abc import Sequence
from pathlib import Path

from lastrites.host import cache

_PACKAGE = Path(__file__).parent

ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SUITES = ROOT / "suites"


def pytest_args(args: Sequence[str]) -> list[str]:
    """pytest's arguments for the bundled suites, or those of them that `args` names as `suites/...`.

    No configuration of the working folder's own project applies.
    """
    args = [str(ROOT / arg) if arg.startswith("suites/") else arg for arg in args]
    named = any(arg.startswith(str(SUITES)) for arg in args)
    fixed = [f"--config-file={os.devnull}", f"--rootdir={ROOT}", f"--confcutdir={ROOT}", "-plastrites.plugin"]
    return [
        *fixed,
        f"--override-ini=cache_dir={cache.entry('pytest')}",
        *([] if named else [str(SUITES)]),
        *args,
    ]
