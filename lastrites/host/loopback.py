"""Keeps a program that has this machine's network from listening on every interface.

Many have no flag for that. So they start from a thread with a seccomp filter, which they inherit. Linux then
stops each of their `bind` calls until we have put loopback where it said "any address". This needs no
privilege and no namespace. Where Linux is older than 5.5, or is not there, a program starts as it is.
"""

import ctypes
import fcntl
import functools
import os
import platform
import select
import socket
import struct
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from lastrites.host import reaper

T = TypeVar("T")

# By processor: its name in seccomp, and the numbers of `seccomp`, `bind` and `setsockopt`.
_NUMBERS = {"x86_64": (0xC000003E, 317, 49, 54), "aarch64": (0xC00000B7, 277, 200, 208)}
_LOAD, _IF_EQUAL, _RETURN, _ALLOW, _ASK_US = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _SET_FILTER, _WITH_LISTENER, _AT_FULL_SPEED = 38, 1, 8, 4
_RECEIVE, _ANSWER, _GO_ON = 0xC0502100, 0xC0182101, 1
_CALL = struct.Struct("QI4xi12x6Q")  # seccomp_notif: its id, the thread, the number and the arguments


def confined(start: Callable[[], T]) -> T:
    """Whatever process `start` starts can listen on a port of its choice only on loopback."""
    reaper.pipe()  # started from here, as it must work when nobody answers any more
    return _parent().submit(start).result()


@functools.cache
def _parent() -> ThreadPoolExecutor:
    parent = ThreadPoolExecutor(1, "loopback")
    if (listener := parent.submit(_filter_this_thread).result()) >= 0:
        threading.Thread(target=_answer, args=(listener,), name="binds", daemon=True).start()
    return parent


def _filter_this_thread() -> int:
    release = [int(each) for each in platform.release().split(".")[:2] if each.isdigit()]
    if sys.platform != "linux" or platform.machine() not in _NUMBERS or release < [5, 5]:
        return -1
    processor, seccomp, bind, setsockopt = _NUMBERS[platform.machine()]
    steps = [  # an operation, how far to skip if true and if false, and its operand
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 8, processor),
        (_LOAD, 0, 0, 0),
        (_IF_EQUAL, 5, 0, bind),
        (_IF_EQUAL, 0, 5, setsockopt),
        (_LOAD, 0, 0, 24),
        (_IF_EQUAL, 0, 3, socket.IPPROTO_IPV6),
        (_LOAD, 0, 0, 32),
        (_IF_EQUAL, 0, 1, socket.IPV6_V6ONLY),
        (_RETURN, 0, 0, _ASK_US),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    libc, program = ctypes.CDLL(None), struct.pack("HP", len(steps), ctypes.addressof(code))
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    return int(
        libc.syscall(*map(ctypes.c_long, (seccomp, _SET_FILTER, _WITH_LISTENER | _AT_FULL_SPEED)), program)
    )


def _answer(listener: int) -> None:
    bind = _NUMBERS[platform.machine()][2]
    only_ipv6: dict[int, bool] = {}  # by descriptor, until it is bound
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while not waiting.poll()[0][1] & select.POLLHUP:
        with suppress(OSError):  # the caller was interrupted or killed
            fcntl.ioctl(listener, _RECEIVE, asked := bytearray(_CALL.size))
            call, thread, number, descriptor, address, _, value, *_ = _CALL.unpack(asked)
            with suppress(OSError, OverflowError), open(f"/proc/{thread}/mem", "r+b", 0) as memory:  # noqa: PTH123
                if number == bind:
                    _narrow(memory.fileno(), address, only_ipv6=only_ipv6.pop(descriptor, False))
                else:
                    only_ipv6[descriptor] = any(os.pread(memory.fileno(), 4, value))
            fcntl.ioctl(listener, _ANSWER, bytearray(struct.pack("QqiI", call, 0, 0, _GO_ON)))


def _narrow(memory: int, address: int, *, only_ipv6: bool) -> None:
    """With no port it is left alone, as that is how a client's socket is bound."""
    family, port, ipv4, ipv6 = struct.unpack("HH4s16s", os.pread(memory, 24, address).ljust(24, b"\1"))
    if port and family == socket.AF_INET and not any(ipv4):
        os.pwrite(memory, socket.inet_aton("127.0.0.1"), address + 4)
    elif port and family == socket.AF_INET6 and not any(ipv6):
        os.pwrite(memory, socket.inet_pton(family, "::1" if only_ipv6 else "::ffff:127.0.0.1"), address + 8)
