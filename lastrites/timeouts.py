"""How long the harness waits, in seconds. `--timeout-scale` multiplies every one of these."""

import time
from collections.abc import Callable

from lastrites.errors import LastritesError

CONTROL_PLANE_START = 90.0
CONTROLLER_START = 45.0
REQUEST = 30.0
ASSERTION = 20.0
CLEAN_UP = 30.0

scale = 1.0


def scaled(seconds: float) -> float:
    return seconds * scale


def poll(ready: Callable[[], object], seconds: float, complaint: Callable[[], str]) -> None:
    """Wait for something that sends no event, such as a port that opens."""
    deadline = time.monotonic() + scaled(seconds)
    while not ready():
        if time.monotonic() > deadline:
            raise LastritesError(f"after {scaled(seconds):g} s, {complaint()}")
        time.sleep(0.02)
