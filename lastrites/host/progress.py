"""Progress of slow work, shown even while pytest captures output."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REMINDER_SECONDS = 15


def say(text: str) -> None:
    print(f"lastrites: {text}", file=sys.stderr, flush=True)


@contextmanager
def working(what: str) -> Iterator[None]:
    """Announce the work, and repeat that it is going on, in plain lines that suit a CI log too."""
    began, done = time.monotonic(), threading.Event()

    def remind() -> None:
        while not done.wait(_REMINDER_SECONDS):
            say(f"still {what} ({time.monotonic() - began:.0f} s)")

    say(what)
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        done.set()
