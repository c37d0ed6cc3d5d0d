"""Progress of slow work: one line that is redrawn on a terminal, and a few plain lines elsewhere."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar

_REMINDER_SECONDS = 30
_REDRAW_SECONDS = 0.5
_ERASE = "\r\x1b[K"

#: False where another process writes to the same terminal, whose lines a redrawing would erase.
owns_terminal = True

_printing = threading.RLock()
_in_hand: list[threading.Event] = []  # one for each piece of work, of which only the last is shown
_summary: ContextVar[Callable[[], object] | None] = ContextVar("summary", default=None)


def say(text: str) -> None:
    _write(f"{_ERASE if _in_hand and _redraws() else ''}lastrites: {text}\n")


def working(what: str) -> AbstractContextManager[None]:
    """Announce the work, and keep showing that it goes on."""
    if summarize := _summary.get():
        summarize()
        return nullcontext()
    return _shown(what)


@contextmanager
def summarized(what: str | None) -> Iterator[None]:
    """This thread's work is shown as `what`, from when there first is any. None hides it."""
    begun = False
    with ExitStack() as showing:

        def begin() -> None:
            nonlocal begun
            if what and not begun:
                begun = True
                showing.enter_context(_shown(what))

        showing.callback(_summary.reset, _summary.set(begin))
        yield


@contextmanager
def _shown(what: str) -> Iterator[None]:
    began, done, redraws = time.monotonic(), threading.Event(), _redraws()

    def remind() -> None:
        while not done.wait(_REDRAW_SECONDS if redraws else _REMINDER_SECONDS):
            minutes, seconds = divmod(int(time.monotonic() - began), 60)
            with _printing:
                if _in_hand[-1:] != [done]:
                    continue
                if redraws:
                    line = f"  {minutes}:{seconds:02} {what}"
                    _write(_ERASE + line[: shutil.get_terminal_size().columns - 1])
                else:
                    say(f"still {what} ({minutes}:{seconds:02})")

    say(what)
    _in_hand.append(done)
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        with _printing:
            done.set()
            _in_hand.remove(done)
            _write(_ERASE if redraws else "")


def _redraws() -> bool:
    return owns_terminal and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _write(text: str) -> None:
    with _printing:
        print(text, end="", file=sys.stderr, flush=True)
