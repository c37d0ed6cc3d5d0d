"""pytest in a process of its own: a cell of the matrix, or one of the explorer's workers."""

import contextlib
import functools
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from lastrites.history.redaction import Redactor
from lastrites.host import progress
from lastrites.host.process import Process
from lastrites.text import printable


class PytestProcess(Process):
    def __init__(
        self, args: Sequence[str], results: Path, on_line: Callable[[str], object] = lambda line: None
    ) -> None:
        self.results = results

        def hear(line: str) -> None:
            if said := re.match(r"(?:collect.*?)?lastrites: (.*)", line):
                _relay(said[1])
            else:
                on_line(line)

        command = [sys.executable, "-P", "-m", "pytest", *args, f"--results={results}", "--color=no"]
        super().__init__("pytest", command, on_line=hear)

    def interrupt(self) -> None:
        """As Ctrl-C would, so that it cleans up its cluster."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)

    def ending(self) -> str:
        """Wait for the end, and describe it."""
        return Redactor().text(f"the run ended with exit code {self.wait()}. {self.tail()}")


@functools.cache
def _relay(news: str) -> None:
    """Downloads and builds take minutes, so news of them is passed on: once, however many wait for them."""
    progress.say(printable(news))
