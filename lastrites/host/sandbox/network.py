"""A network that has only loopback. The harness can listen and connect in it, and containers can join it."""

import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.host.sandbox import bubblewrap

_INSIDE = (sys.executable, "-I", "-S", str(Path(__file__).with_name("inside.py")))


class PrivateNetwork:
    def __init__(self) -> None:
        self._asking = threading.Lock()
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

    def listen(self, host: str, port: int, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
        """On any loopback address and any port, 53 and 443 too. With SOCK_DGRAM it is only bound."""
        with ExitStack() as on_failure:
            listener = on_failure.enter_context(self._socket(host, kind))
            listener.bind((host, port))
            if kind == socket.SOCK_STREAM:
                listener.listen(512)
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
        with self._asking, self._channel, suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        with self._holder:
            pass

    def _socket(self, host: str, kind: socket.SocketKind) -> socket.socket:
        with self._asking:
            self._channel.send(bytes([socket.AF_INET6 if ":" in host else socket.AF_INET, kind]))
            descriptors = socket.recv_fds(self._channel, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
        if not descriptors:
            raise ConnectionResetError(f"the private network has no socket for {host}")
        return socket.socket(fileno=descriptors[0])
