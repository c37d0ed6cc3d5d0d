"""A process that outlives us just long enough to clean up, however we end: even SIGKILL closes a pipe.

It reads lines: `+PID` and `-PID` for process groups, and a JSON list for a command to run at the end.
This file runs as a script, so it imports only the standard library.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from typing import IO

_lock = threading.Lock()
_reaper: "subprocess.Popen[bytes] | None" = None


def pipe() -> IO[bytes]:
    global _reaper
    with _lock:
        if _reaper is None or _reaper.poll() is not None:
            _reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        assert _reaper.stdin
        return _reaper.stdin


def forget_group(leader: int) -> None:
    pipe().write(f"-{leader}\n".encode())


def run_at_exit(*command: str) -> None:
    pipe().write(f"+{json.dumps(command)}\n".encode())


def forget_command(*command: str) -> None:
    pipe().write(f"-{json.dumps(command)}\n".encode())


def _reap() -> None:
    duties: dict[str, None] = {}
    for line in sys.stdin:
        if line.startswith("+"):
            duties[line[1:].strip()] = None
        else:
            duties.pop(line[1:].strip(), None)
    for group in filter(str.isdigit, duties):
        with contextlib.suppress(OSError):
            os.killpg(int(group), signal.SIGKILL)
    for command in reversed([duty for duty in duties if not duty.isdigit()]):
        with contextlib.suppress(OSError):
            subprocess.run(json.loads(command), check=False)


if __name__ == "__main__":
    _reap()
