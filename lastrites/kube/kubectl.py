"""The user's kubectl, which signs in for us.

`kubectl proxy` serves the cluster's API on a Unix socket that only this user can open, and adds the
credentials to each request. So whatever works for kubectl works here, and we never hold a credential.
"""

import contextlib
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

from lastrites import timeouts
from lastrites.errors import BadInput, LastritesError
from lastrites.host import reaper

_SECONDS_FOR_A_PERSON = 300.0
# Ctrl-C and a closed terminal must leave it running, because the clean-up goes through it.
_STEADFAST = ("/bin/sh", "-c", 'trap "" INT HUP; exec "$@"', "kubectl")
_LONGEST_FOLDER = 70  # a socket's whole path may have about 100 bytes
# It logs each request that fails or is given up, which whoever sent the request knows already.
_OWN_LOG = re.compile(r"^.*(proxy_server\.go:\d+\]|httputil: ReverseProxy).*\n?", re.MULTILINE)
_MAY_BE_SECRET = re.compile(r"(?<=://)[^/\s]*@|(?<=decoding stdout): .*|(?<= is missing) in '.*", re.DOTALL)


def program() -> Path:
    if own := shutil.which("kubectl"):
        return Path(own)
    from lastrites.host import conda  # slow to import

    try:
        return conda.install("kubernetes-client").program("kubectl")
    except LastritesError as error:
        raise LastritesError(f"there is no kubectl on PATH, and {error}") from None


def without_secrets(complaint: str) -> str:
    """kubectl quotes what it cannot parse, and a proxy's URL with its password."""
    return _MAY_BE_SECRET.sub("", complaint).strip().removeprefix("error: ")


class KubectlProxy:
    """It ends when nothing refers to it any more, and at the latest with this process."""

    def __init__(self, flags: Sequence[str], scratch: Path | None, *, asks_for_credentials: bool) -> None:
        on_terminal = (
            asks_for_credentials and bool(sys.stdin) and sys.stdin.isatty()
        )  # so a plugin can prompt
        command = [*_STEADFAST, str(program()), "proxy", *flags]
        parents = (scratch, tempfile.gettempdir(), "/tmp")
        parent = next(each for each in parents if each and len(os.fsencode(each)) <= _LONGEST_FOLDER)
        self.path = Path(tempfile.mkdtemp(prefix="kubectl-", dir=parent), "api").absolute()
        self._said: list[str] = []
        # Its filter keeps web pages away from a port, and would refuse some paths that are harmless.
        command += [f"--unix-socket={self.path}", "--disable-filter", "--append-server-path"]
        child = subprocess.Popen(
            command,
            stdin=None if on_terminal else subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=not on_terminal,
        )
        end = (
            "/bin/sh",
            "-c",
            'kill -9 "-$1" "$1"; rm -rf "$2"',
            "end",
            str(child.pid),
            str(self.path.parent),
        )
        reaper.run_at_exit(*end)
        self.close = weakref.finalize(self, _end, child, self.path.parent, end)
        reader = threading.Thread(
            target=_pass_on, args=(child.stderr, self._said), name="kubectl", daemon=True
        )
        reader.start()
        timeouts.poll(
            lambda: self._listens() or child.poll() is not None,
            timeouts.REQUEST,
            lambda: "`kubectl proxy` has not started",
        )
        if child.poll() is not None:
            reader.join(1)
            raise BadInput(self._last_words() or f"`kubectl proxy` ended with {child.returncode}")
        if asks_for_credentials:
            try:
                self._sign_in(timeouts.scaled(_SECONDS_FOR_A_PERSON if on_terminal else timeouts.REQUEST))
            except BadInput as error:
                self.close()
                reader.join(1)
                raise BadInput(f"{error}\n{self._last_words()}".strip()) from None

    def _listens(self) -> bool:
        with contextlib.suppress(OSError), open_socket(self.path, timeouts.REQUEST):
            return True
        return False

    def _sign_in(self, seconds: float) -> None:
        """The first request gets the credentials, and may take longer than any other."""
        try:
            with contextlib.closing(http.client.HTTPConnection("localhost")) as client:
                client.sock = open_socket(self.path, seconds)
                client.request("GET", "/version", headers={"User-Agent": "lastrites"})
                answer = client.getresponse()
                body = answer.read()
        except TimeoutError:
            raise BadInput(f"its plugin, its issuer or the server did not answer in {seconds:g} s") from None
        except OSError as error:
            raise BadInput(f"`kubectl proxy` has ended: {error}") from None
        if is_own_answer(answer.status, dict(answer.headers)):
            raise BadInput(without_secrets(body.decode(errors="replace")))

    def _last_words(self) -> str:
        return without_secrets("\n".join("".join(self._said).strip().splitlines()[-5:]))


def open_socket(path: Path, seconds: float) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        connection.connect(str(path))
        return connection.dup()


def is_own_answer(status: int, headers: Mapping[str, str]) -> bool:
    """Then its body says why the API server gave none."""
    return (
        status == 500
        and headers.get("Content-Type", "").startswith("text/plain")
        and "Audit-Id" not in headers
    )


def _pass_on(stream: IO[bytes], said: list[str]) -> None:
    """In pieces and not in lines, because a prompt ends with no newline."""
    with stream:
        while piece := os.read(stream.fileno(), 2**16):
            if text := _OWN_LOG.sub("", piece.decode(errors="replace")):
                said[:] = [*said[-20:], text]
                if not text.startswith("error: "):  # kubectl's last line, which becomes an exception
                    print(text, end="", file=sys.stderr, flush=True)


def _end(child: "subprocess.Popen[bytes]", folder: Path, at_exit: Sequence[str]) -> None:
    if child.poll() is None:
        for plugin in psutil.Process(child.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                plugin.kill()
        child.kill()
        child.wait()
    shutil.rmtree(folder, ignore_errors=True)
    reaper.forget_command(*at_exit)
