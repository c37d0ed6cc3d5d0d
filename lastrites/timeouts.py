"""How long the harness waits, in seconds. `--timeout-scale` multiplies every one of these."""

import math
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


def poll(
    ready: Callable[[], object],
    seconds: float,
    complaint: Callable[[], str],
    idle: Callable[[], float] = lambda: math.inf,
) -> None:
    """Wait for something that sends no event, such as a port that opens.

    `idle` is how long ago it last made progress. The time counts from then, up to three times over.
    """
    began, limit = time.monotonic(), scaled(seconds)
    while not ready():
        waited = time.monotonic() - began
        if min(waited, idle()) > limit or waited > 3 * limit:
            raise LastritesError(f"after {max(limit, int(waited)):g} s, {complaint()}")
        time.sleep(0.02)
