"""A process in a sandbox."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from lastrites.host import loopback
from lastrites.host.files import write_private
from lastrites.host.process import Process
from lastrites.host.sandbox import bubblewrap
from lastrites.host.sandbox.files import Files
from lastrites.host.sandbox.network import PrivateNetwork


@dataclass
class Container:
    command: Sequence[str]
    env: Mapping[str, str]
    files: Files
    folder: Path  # where it starts
    user: tuple[int, int]  # what it takes for its user and group. Outside they are always ours

    def start(
        self,
        name: str,
        hostname: str,
        network: PrivateNetwork | None,
        scratch: Path,
        on_line: Callable[[str], object],
    ) -> Process:
        """With no network of its own it has this machine's."""
        words = [*bubblewrap.APART, "--hostname", hostname, "--uid", self.user[0], "--gid", self.user[1]]
        words += [*self.files.arguments(), "--dir", self.folder, "--chdir", self.folder, "--clearenv"]
        for variable, value in self.env.items():
            words += ["--setenv", variable, value.partition("\0")[0]]
        # In a file, as anyone can read a command line, and bubblewrap itself must not heed these variables.
        options = write_private(scratch / "options", b"".join(os.fsencode(f"{each}\0") for each in words))
        command = [
            "/bin/sh",
            "-c",
            'exec "$@" 3<"$0"',
            str(options),
            bubblewrap.program(),
            "--args",
            "3",
            "--",
        ]
        command = [*(network.joining if network else ()), *command, *self.command]
        env = {"PATH": os.environ.get("PATH", os.defpath)}

        def start() -> Process:
            return _Sandboxed(name, command, cwd=scratch, env=env, on_line=on_line)

        return network.start(start) if network else loopback.confined(start)


class _Sandboxed(Process):
    def _end(self) -> None:
        """The program first, for bubblewrap to collect: an orphan may stay as a zombie."""
        if self.running:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                for program in psutil.Process(self.pid).children():
                    program.kill()
                    self._child.wait(5)
        super()._end()
