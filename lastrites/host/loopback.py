"""Keeps a program that has this machine's network from listening on every interface.

Many have no flag for that. So each of their `bind` calls waits until we have put loopback where it said
"any address".
"""

import functools
import os
import socket
import struct
from collections.abc import Callable
from typing import TypeVar

from lastrites.host.seccomp import Supervisor, SystemCall

T = TypeVar("T")


def confined(start: Callable[[], T]) -> T:
    """Whatever process `start` starts can listen on a port of its choice only on loopback."""
    return _supervisor().start(start)


@functools.cache
def _supervisor() -> Supervisor:
    only_ipv6: dict[int, bool] = {}  # by descriptor, until it is bound

    def see(call: SystemCall) -> None:
        descriptor, address, _, value, *_ = call.arguments
        if call.name == "bind":
            _narrow(call.memory, address, only_ipv6=only_ipv6.pop(descriptor, False))
        else:
            only_ipv6[descriptor] = any(os.pread(call.memory, 4, value))

    return Supervisor(("bind", "setsockopt"), see)


def _narrow(memory: int, address: int, *, only_ipv6: bool) -> None:
    """With no port it is left alone, as that is how a client's socket is bound."""
    family, port, ipv4, ipv6 = struct.unpack("HH4s16s", os.pread(memory, 24, address).ljust(24, b"\1"))
    if port and family == socket.AF_INET and not any(ipv4):
        os.pwrite(memory, socket.inet_aton("127.0.0.1"), address + 4)
    elif port and family == socket.AF_INET6 and not any(ipv6):
        os.pwrite(memory, socket.inet_pton(family, "::1" if only_ipv6 else "::ffff:127.0.0.1"), address + 8)
