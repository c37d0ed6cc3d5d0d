"""Ports for programs that cannot pick their own."""

import random
import socket
from collections.abc import Callable
from typing import TypeVar

from lastrites.errors import LastritesError
from lastrites.host.process import Crashed

T = TypeVar("T")

# Below the range that the kernel hands to outgoing connections, so that those cannot take ours.
_RANGE = range(20000, 32000)
_ATTEMPTS = 3


def free_port() -> int:
    for port in random.SystemRandom().sample(_RANGE, 100):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise LastritesError(f"found no free port between {_RANGE.start} and {_RANGE.stop}")


def on_free_port(start: Callable[[int], T]) -> T:
    """Start something on a free port, and on another if someone took that one in the meantime."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return start(free_port())
        except Crashed as crash:
            if "address already in use" not in str(crash):
                raise
    return start(free_port())
