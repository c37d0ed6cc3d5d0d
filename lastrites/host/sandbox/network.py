"""A network that has only loopback. The harness can listen and connect in it, and containers can join it."""

import ipaddress
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from lastrites.errors import LastritesError
from lastrites.host.sandbox import bubblewrap
from lastrites.host.seccomp import Supervisor, SystemCall

T = TypeVar("T")

_LISTENING = "0A"  # in /proc/net/tcp
_INSIDE = (sys.executable, "-I", "-S", str(Path(__file__).with_name("inside.py")))


class PrivateNetwork:
    def __init__(self) -> None:
        # Given the address and the port of a container's TCP connection, it says where that goes instead.
        self.route: Callable[[str, int], tuple[str, int]] = lambda *same: same
        self._asking = threading.Lock()
        self._ours: set[tuple[str, int]] = set()
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        apart = ("--unshare-user", "--unshare-net", "--cap-add", "CAP_NET_ADMIN", "--dev-bind", "/", "/")
        with theirs:  # the holder ends when the channel does, however we end
            self._holder = subprocess.Popen(
                [bubblewrap.program(), *apart, *_INSIDE],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        if not (holder := self._channel.recv(20).decode()):
            self._channel.close()
            said = self._holder.communicate()[1].decode(errors="replace").strip()
            raise LastritesError(f"cannot make a private network: {said}")
        self.joining = (*_INSIDE, holder)  # goes before a command that is to run in it
        self._holder_id, self._supervisor = holder, Supervisor(["connect"], self._see_connect)
        self.sees_connections = self._supervisor.is_at_work

    def start(self, start: Callable[[], T]) -> T:
        """Whatever process `start` starts has its connections routed, and ends with the network."""
        return self._supervisor.start(start)

    def is_listened_on(self, port: int) -> bool:
        tables = Path("/proc", self._holder_id, "net").glob("tcp*")
        rows = (line.split() for each in tables for line in each.read_text().splitlines())
        return any(each[3] == _LISTENING and each[1].endswith(f":{port:04X}") for each in rows)

    def listen(self, host: str, port: int, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
        """On any loopback address and any port, 53 and 443 too. With SOCK_DGRAM it is only bound."""
        with ExitStack() as on_failure:
            listener = on_failure.enter_context(self._socket(host, kind))
            listener.bind((host, port))
            if kind == socket.SOCK_STREAM:
                listener.listen(512)
                self._ours.add(listener.getsockname()[:2])
            on_failure.pop_all()
        return listener

    def connect(self, port: int, host: str = "127.0.0.1") -> socket.socket:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(self._socket(host, socket.SOCK_STREAM))
            connection.connect((host, port))
            on_failure.pop_all()
        return connection

    def close(self) -> None:
        """The network goes once its containers and its sockets have."""
        self._supervisor.close()
        with self._asking, self._channel, suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        with self._holder:
            pass

    def _see_connect(self, call: SystemCall) -> None:
        descriptor, pointer, *_ = call.arguments
        asked = os.pread(call.memory, 24, pointer).ljust(24, b"\0")
        (family,), (port,) = struct.unpack_from("H", asked), struct.unpack_from("!H", asked, 2)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return
        if not os.getxattr(f"/proc/{call.thread}/fd/{descriptor}", "system.sockprotoname").startswith(b"TCP"):
            return
        ipv6 = ipaddress.IPv6Address(asked[8:]) if family == socket.AF_INET6 else None
        address = (ipv6.ipv4_mapped or ipv6) if ipv6 else ipaddress.IPv4Address(asked[4:8])
        dialled = "127.0.0.1" if address.is_unspecified else str(address), port
        if dialled not in self._ours and (instead := self.route(*dialled)) != dialled:
            os.pwrite(call.memory, struct.pack("!H", instead[1]), pointer + 2)
            packed = socket.inet_pton(family, f"::ffff:{instead[0]}" if ipv6 else instead[0])
            os.pwrite(call.memory, packed, pointer + (8 if ipv6 else 4))

    def _socket(self, host: str, kind: socket.SocketKind) -> socket.socket:
        with self._asking:
            self._channel.send(bytes([socket.AF_INET6 if ":" in host else socket.AF_INET, kind]))
            descriptors = socket.recv_fds(self._channel, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
        if not descriptors:
            raise ConnectionResetError(f"the private network has no socket for {host}")
        return socket.socket(fileno=descriptors[0])
