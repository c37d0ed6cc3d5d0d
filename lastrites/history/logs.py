"""What the programs log. The beginning of each log is in the history, and the rest of a long one on disk."""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO

from lastrites.history.entries import Log

LARGEST_LOG_MIB = 256  # of one program in one scenario

_BYTES_IN_MEMORY = 8 * 2**20  # for each program
_BYTES_OF_AN_ENTRY = 300
_MOST_PANICS = 20


@dataclass
class _Search:
    matches: Callable[[str], object]
    missing: int


@dataclass
class _ProgramLog:
    beginning: list[str] = field(default_factory=list)
    size: int = 0
    rest: IO[bytes] | None = None
    later_lines: int = 0
    dropped_lines: int = 0
    found: set[int] = field(default_factory=set)  # the numbers of those that are in the history too
    # A panic that a program recovers from shows nowhere else.
    searches: list[_Search] = field(default_factory=lambda: [_Search(lambda it: "panic" in it, _MOST_PANICS)])

    def read_rest(self) -> Iterator[str]:
        if self.rest:
            self.rest.seek(0)
            yield from (line[:-1].decode() for line in self.rest)

    def is_wanted(self, number: int, line: str, searches: list[_Search]) -> bool:
        hits = [each for each in searches if each.missing and each.matches(line)]
        for each in hits:
            each.missing -= 1
        if not hits or number in self.found:
            return False
        self.found.add(number)
        return True


class Logs:
    def __init__(self) -> None:
        self._logs: dict[str, _ProgramLog] = defaultdict(_ProgramLog)
        self._lock, self._closed = threading.Lock(), False

    @property
    def actors(self) -> list[str]:
        return [actor for actor, log in self._logs.copy().items() if log.beginning]

    @property
    def cuts(self) -> list[str]:
        """A sentence for each log that has passed the limit."""
        return [_cut(actor, log) for actor, log in self._logs.copy().items() if log.dropped_lines]

    def add(self, line: Log) -> bool:
        """Whether the line belongs in the history too."""
        with self._lock:
            log = self._logs[line.actor]
            if log.size < _BYTES_IN_MEMORY:
                log.size += len(line.text) + _BYTES_OF_AN_ENTRY
                log.beginning.append(line.text)
                return True
            if self._closed:
                return False
            log.later_lines += 1
            if log.size < LARGEST_LOG_MIB * 2**20:
                log.rest = log.rest or tempfile.TemporaryFile("a+b")  # noqa: SIM115
                log.size += log.rest.write(line.text.encode() + b"\n")
            else:
                log.dropped_lines += 1
            return log.is_wanted(log.later_lines, line.text, log.searches)

    def search(self, actor: str, matches: Callable[[str], object], times: int) -> list[Log]:
        """The first matches belong in the history, however late. Returns those that it has missed so far."""
        with self._lock:
            log, search = self._logs[actor], _Search(matches, times)
            log.searches.append(search)
            lines = enumerate(log.read_rest(), 1)
            return [Log(actor, line) for number, line in lines if log.is_wanted(number, line, [search])]

    def replay(self, actor: str, on_line: Callable[[str], object]) -> None:
        """The whole log."""
        with self._lock:
            for line in self._logs[actor].beginning:
                on_line(line)
            for line in self._logs[actor].read_rest():
                on_line(line)
            if self._logs[actor].dropped_lines:
                on_line(f"lastrites: {_cut(actor, self._logs[actor])}")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for log in self._logs.values():
                if log.rest:
                    log.rest.close()
                    log.rest = None


def _cut(actor: str, log: _ProgramLog) -> str:
    return f"{actor}'s log passed the limit of {LARGEST_LOG_MIB} MiB: {log.dropped_lines} lines were dropped"
