"""Ports for programs that cannot pick their own."""

import random
import socket
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from lastrites.errors import LastritesError
from lastrites.host.process import Crashed

T = TypeVar("T")

# Below the range that the kernel hands to outgoing connections, so that those cannot take ours.
_RANGE = range(20000, 32000)
_ATTEMPTS = 3
_MOST_CLAIMS = 64  # each is an open file

_claims: deque[socket.socket] = deque()


def free_port() -> int:
    """No other run on this machine is given it, even while nothing listens there yet.

    The claim is the UDP port of the same number, which the kernel frees however this process ends.
    """
    for port in random.SystemRandom().sample(_RANGE, min(100, len(_RANGE))):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _MOST_CLAIMS:
            _claims.popleft().close()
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
