"""A child process in a group of its own, which outlives neither it nor the run."""

import contextlib
import math
import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.host import reaper, workspace

# The child signs in with the reaper itself, so there is no instant at which it runs unknown to it.
_SIGN_IN = 'echo "+$$" >&0; exec "$@" </dev/null'
_TAIL_LINES = 20
_LONGEST_LINE = 2**20  # a longer one arrives in pieces


class Crashed(LastritesError):
    """A process ended although nobody stopped it."""


class Failed(LastritesError):
    """A process that was meant to end has not succeeded."""


class Process:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: Callable[[str], object] = lambda line: None,
    ) -> None:
        self.name = name
        self.sidecars: Sequence[Process] = ()  # are checked and killed with it
        self._killed = False
        self._has_group = True
        self._last_lines: deque[str] = deque(maxlen=200)
        self._child = subprocess.Popen(
            ["/bin/sh", "-c", _SIGN_IN, name, *map(str, command)],
            cwd=cwd,
            env={**(os.environ if env is None else env), **workspace.mark()},
            stdin=reaper.pipe(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, args=(on_line,), name=name, daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._exit_code() is None

    def check(self) -> None:
        """Raise if the process has ended by itself."""
        code = self._exit_code()
        if code is None or self._killed:
            for sidecar in self.sidecars:
                sidecar.check()
            return
        self._reader.join(1)
        how = f"killed by signal {-code}" if code < 0 else f"exit code {code}"
        raise Crashed(f"{self.name} crashed ({how}). {self.tail()}")

    def tail(self) -> str:
        lines = list(self._last_lines)
        # After a Go panic the last lines are the bottom of a stack, so go back to its cause.
        causes = [at for at, line in enumerate(lines) if line.startswith(("panic:", "fatal error:"))]
        shown = lines[causes[-1] :][:_TAIL_LINES] if causes else lines[-_TAIL_LINES:]
        if not shown:
            return "Its log is empty."
        return "\n".join(["The end of its log:", *(f"  {line}" for line in shown)])

    def wait_until(
        self,
        ready: Callable[[], object],
        seconds: float,
        goal: str | Callable[[], str],
        idle: Callable[[], float] = lambda: math.inf,
    ) -> None:
        said = goal if callable(goal) else lambda: goal

        def ready_and_alive() -> object:
            self.check()
            if self._killed:
                raise LastritesError(f"{self.name} was stopped before it could {said()}")
            return ready()

        timeouts.poll(ready_and_alive, seconds, lambda: f"{self.name} did not {said()}. {self.tail()}", idle)

    def wait(self) -> int:
        code = self._child.wait()
        self._end_group()
        self._reader.join(5)
        return code

    def terminate(self) -> None:
        """Ask its whole group to end."""
        self._signal_group(signal.SIGTERM)

    def kill(self) -> None:
        if self._killed:
            return
        self._killed = True
        self._end()
        self.wait()
        for sidecar in self.sidecars:
            sidecar.kill()

    def _end(self) -> None:
        self._end_group()

    def _exit_code(self) -> int | None:
        if (code := self._child.poll()) is not None:
            self._end_group()
        return code

    def _end_group(self) -> None:
        """As soon as its leader is collected, and never again: the number may then go to a stranger."""
        if self._has_group:
            self._signal_group(signal.SIGKILL)
            self._has_group = False
            reaper.forget_group(self.pid)

    def _signal_group(self, number: signal.Signals) -> None:
        if self._has_group:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def _read(self, on_line: Callable[[str], object]) -> None:
        assert self._child.stdout
        with self._child.stdout as output:
            while raw := output.readline(_LONGEST_LINE):
                line = raw.decode(errors="replace").rstrip("\r\n")
                self._last_lines.append(line[:500])
                on_line(line)
