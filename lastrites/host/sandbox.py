"""A bubblewrap sandbox: this machine's files with some paths replaced, and a network of its own."""

import functools
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.host import conda
from lastrites.host.process import Process
from lastrites.host.relay import Relays

VARIABLE = "LASTRITES_BWRAP"  # a bubblewrap to use in place of conda-forge's

_ENTRY = Path(__file__).with_name("sandbox_entry.py")
_TMP, _RUN = Path("/tmp"), Path("/run")
_REAL_TMP = Path("/.tmp")
_MOST_ENTRIES = 1000  # of one folder: bubblewrap limits its arguments, and /tmp may hold more


@functools.cache
def obstacle() -> str | None:
    """Why there can be no sandbox on this machine."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    try:
        trial = [str(_bubblewrap()), "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"]
        done = subprocess.run(trial, capture_output=True, text=True, check=False)
    except (LastritesError, OSError) as error:
        return str(error)
    return (done.stderr.strip() or "bubblewrap does not work") if done.returncode else None


def _bubblewrap() -> Path:
    return Path(os.environ.get(VARIABLE) or conda.install("bubblewrap").program("bwrap"))


def wrapped(
    hostname: str, mounts: Mapping[Path, Path], writable: Sequence[Path], *, own_network: bool
) -> list[str | Path]:
    """What goes before a command. `mounts` are by the path inside. It starts in `writable[0]`."""
    writable = [each.resolve() for each in writable]
    inside = {Path(os.path.realpath(path)): source for path, source in mounts.items()}
    words: list[str | Path] = [_bubblewrap(), "--unshare-user", "--unshare-uts", "--hostname", hostname]
    words += ["--unshare-net"] if own_network else []
    # The sockets in /run lead to container engines and key agents, and to the name server.
    words += _mirror(Path("/"), {*inside, _TMP / "x", *([_RUN] if own_network else [])}, writable)
    words += ["--bind", _TMP, _REAL_TMP]
    for folder in writable:
        if not any(folder in path.parents for path in [*inside, _TMP]):
            words += ["--bind-try", folder, folder]
    for path in sorted(inside):
        words += ["--bind", inside[path], path]
    return [*words, "--chdir", writable[0], "--"]


def _mirror(folder: Path, replaced: Collection[Path], needed: Sequence[Path]) -> Iterator[str | Path]:
    """Entry by entry, so that the folder can gain others while the machine's stays as it is."""

    def rank(entry: Path) -> tuple[bool, float]:
        with suppress(OSError):
            return any(each.is_relative_to(entry) for each in needed), entry.lstat().st_mtime
        return False, 0

    entries = sorted(folder.iterdir(), key=rank)[-_MOST_ENTRIES:] if os.access(folder, os.R_OK) else []
    for entry in (each for each in entries if each not in replaced):
        if any(entry in each.parents for each in replaced):
            yield from ("--dir", entry, *_mirror(entry, replaced, needed))
        elif _TMP in entry.parents and not rank(entry)[0]:  # these come and go, which would fail a mount
            yield from ("--symlink", _REAL_TMP / entry.relative_to(_TMP), entry)
        elif entry.is_symlink():
            yield from ("--symlink", entry.readlink(), entry)
        elif entry in (Path("/dev"), Path("/proc")):
            yield from ("--dev-bind", entry, entry)
        else:
            yield from ("--bind" if _TMP in entry.parents else "--ro-bind-try", entry, entry)


class PrivateNetwork:
    """One sandboxed process's. Its loopback reaches the `open_ports` of this machine's, and nothing else."""

    def __init__(self, folder: Path, open_ports: Collection[int]) -> None:
        self._folder, self._open_ports = folder, open_ports
        self._asking, self._closing = threading.Lock(), ExitStack()

    def start(self, spawn: Callable[[list[str | Path]], Process]) -> Process:
        """`spawn` starts the sandbox, with these words before its command."""
        descriptor = os.open(self._folder, os.O_RDONLY)
        self._closing.callback(os.close, descriptor)
        (self._folder / "channel").unlink(missing_ok=True)
        with socket.create_server(f"/proc/self/fd/{descriptor}/channel", family=socket.AF_UNIX) as door:
            door.setblocking(False)
            process = spawn([sys.executable, "-I", "-S", _ENTRY, self._folder])
            self._closing.callback(process.kill)

            def entered() -> bool:
                with suppress(BlockingIOError):
                    self._channel = self._closing.enter_context(door.accept()[0])
                    return True
                return False

            process.wait_until(entered, timeouts.CONTROLLER_START, "enter its sandbox")
        relays = self._closing.enter_context(closing(Relays()))
        for port in self._open_ports:
            listener = self._socket()
            listener.bind(("127.0.0.1", port))
            listener.listen(512)
            relays.add(listener, functools.partial(socket.create_connection, ("127.0.0.1", port)))
        self._channel.sendall(b"!")
        return process

    def connect(self, port: int) -> socket.socket:
        """To a port inside."""
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(self._socket())
            connection.connect(("127.0.0.1", port))
            on_failure.pop_all()
        return connection

    def close(self) -> None:
        self._closing.close()

    def _socket(self) -> socket.socket:
        with self._asking:
            self._channel.sendall(b"?")
            descriptors = socket.recv_fds(self._channel, 1, 1)[1]
        if not descriptors:
            raise ConnectionResetError("the sandbox has ended")
        return socket.socket(fileno=descriptors[0])
