"""Slow work can be put off while the options are checked, and then done while other things run."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from lastrites.host import progress

K = TypeVar("K")
T = TypeVar("T")

_checking = ContextVar("checking", default=False)
_in_background = ContextVar("in_background", default=False)


class _PutOff(BaseException):
    """Not an Exception, so that a subject's own code does not take it for a failure."""


@contextmanager
def until_slow_work() -> Iterator[None]:
    """Leave the block where it reaches `slow_work`. What it does before that must bear repeating."""
    token = _checking.set(True)
    try:
        with suppress(_PutOff):
            yield
    finally:
        _checking.reset(token)


def slow_work() -> None:
    """Call this after the input has been checked, and before a build or a long wait."""
    if _checking.get():
        raise _PutOff


def is_here() -> bool:
    """Whether this is the background, whose work should give way to the rest."""
    return _in_background.get()


def one_by_one(jobs: Mapping[K, Callable[[], T]]) -> dict[K, Future[T]]:
    """Do the jobs in silence, and in order. The process does not wait for them at its end."""
    futures: dict[K, Future[T]] = {key: Future() for key in jobs}

    def work() -> None:
        _in_background.set(True)
        with progress.summarized(None):
            for key, future in list(futures.items()):
                try:
                    future.set_result(jobs[key]())
                except BaseException as error:
                    future.set_exception(error)

    threading.Thread(target=work, name="background", daemon=True).start()
    return dict(futures)
