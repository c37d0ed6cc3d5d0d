"""Starts programs whose chosen system calls wait until we have seen, and maybe changed, their arguments.

They start from a thread with a seccomp filter, which they inherit. This needs no privilege and no namespace.
Where Linux is older than 5.5, or is not there, a program starts as it is.
"""

import ctypes
import fcntl
import os
import platform
import select
import socket
import struct
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

from lastrites.host import reaper

T = TypeVar("T")
Name = Literal["bind", "connect", "setsockopt"]  # the last only where it sets IPV6_V6ONLY

# By processor: its name in seccomp, the number of `seccomp`, and those of the calls.
_NUMBERS: dict[str, tuple[int, int, dict[Name, int]]] = {
    "x86_64": (0xC000003E, 317, {"bind": 49, "connect": 42, "setsockopt": 54}),
    "aarch64": (0xC00000B7, 277, {"bind": 200, "connect": 203, "setsockopt": 208}),
}
_LOAD, _IF_EQUAL, _RETURN, _ALLOW, _ASK_US = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _SET_FILTER, _WITH_LISTENER, _AT_FULL_SPEED, _UNINTERRUPTED = 38, 1, 8, 4, 32
_RECEIVE, _ANSWER, _GO_ON = 0xC0502100, 0xC0182101, 1
_CALL = struct.Struct("QI4xi12x6Q")  # seccomp_notif: its id, the thread, the number and the arguments


class SystemCall(NamedTuple):
    name: Name
    thread: int
    arguments: Sequence[int]
    memory: int  # a descriptor of the caller's


class Supervisor:
    """A sandbox dies with the thread that started it, so that lasts until `close`."""

    def __init__(self, names: Collection[Name], see: Callable[[SystemCall], None]) -> None:
        reaper.pipe()  # started from here, as it must work when nobody answers any more
        self._parent = ThreadPoolExecutor(1, "supervised")
        listener = self._parent.submit(_filter_this_thread, names).result()
        self.is_at_work = listener >= 0
        if self.is_at_work:
            threading.Thread(target=_answer, args=(listener, see), name="supervisor", daemon=True).start()

    def start(self, start: Callable[[], T]) -> T:
        reaper.pipe()
        return self._parent.submit(start).result()

    def close(self) -> None:
        self._parent.shutdown()


def _filter_this_thread(names: Collection[Name]) -> int:
    release = [int(each) for each in platform.release().split(".")[:2] if each.isdigit()]
    if sys.platform != "linux" or platform.machine() not in _NUMBERS or release < [5, 5]:
        return -1
    processor, seccomp, numbers = _NUMBERS[platform.machine()]
    steps = []  # an operation, how far to skip if true and if false, and its operand
    for name in names:
        tests = [(4, processor), (0, numbers[name])]  # where in seccomp_data, and what must be there
        tests += [(24, socket.IPPROTO_IPV6), (32, socket.IPV6_V6ONLY)] * (name == "setsockopt")
        for done, (offset, value) in enumerate(tests, 1):
            steps += [(_LOAD, 0, 0, offset), (_IF_EQUAL, 0, 2 * (len(tests) - done) + 1, value)]
        steps.append((_RETURN, 0, 0, _ASK_US))
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    libc, program = ctypes.CDLL(None), struct.pack("HP", len(steps), ctypes.addressof(code))
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    flags = _WITH_LISTENER | _AT_FULL_SPEED | _UNINTERRUPTED * (release >= [5, 19])
    return int(libc.syscall(*map(ctypes.c_long, (seccomp, _SET_FILTER, flags)), program))


def _answer(listener: int, see: Callable[[SystemCall], None]) -> None:
    names = {number: name for name, number in _NUMBERS[platform.machine()][2].items()}
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    try:
        while not waiting.poll()[0][1] & select.POLLHUP:
            with suppress(OSError):  # the caller was interrupted or killed
                fcntl.ioctl(listener, _RECEIVE, asked := bytearray(_CALL.size))
                call, thread, number, *arguments = _CALL.unpack(asked)
                with suppress(OSError, OverflowError), open(f"/proc/{thread}/mem", "r+b", 0) as memory:  # noqa: PTH123
                    see(SystemCall(names[number], thread, arguments, memory.fileno()))
                fcntl.ioctl(listener, _ANSWER, bytearray(struct.pack("QqiI", call, 0, 0, _GO_ON)))
    finally:
        os.close(listener)
