"""A controller's loop: keys wait their turn, and one that fails comes back later."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from lastrites.errors import LastritesError
from lastrites.kube.api import Refused, Unreachable

K = TypeVar("K", bound=Hashable)

_FIRST_DELAY = 0.005  # doubled on each failure, as controller-runtime does
_LONGEST_DELAY = 30.0


class WorkQueue(Generic[K]):
    def __init__(
        self, name: str, reconcile: Callable[[K], None], on_error: Callable[[str], object] = lambda text: None
    ) -> None:
        self._name, self._reconcile, self._on_error = name, reconcile, on_error
        self._due: dict[K, float] = {}
        self._failures: Counter[K] = Counter()
        self._changed = threading.Condition()
        self._closed = False
        self._death: Exception | None = None
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def add(self, key: K, delay: float = 0) -> None:
        with self._changed:
            due = time.monotonic() + delay
            self._due[key] = min(due, self._due.get(key, due))
            self._changed.notify()

    def check(self) -> None:
        if self._death:
            raise LastritesError(f"{self._name} died: {self._death!r}")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(5)

    def _next(self) -> K | None:
        with self._changed:
            while not self._closed:
                key = min(self._due, key=self._due.__getitem__, default=None)
                if key is not None and self._due[key] <= time.monotonic():
                    del self._due[key]
                    return key
                self._changed.wait(None if key is None else self._due[key] - time.monotonic())
        return None

    def _work(self) -> None:
        while (key := self._next()) is not None:
            try:
                self._reconcile(key)
                self._failures.pop(key, None)
            except (Refused, Unreachable) as error:
                self._on_error(f"will retry {key}: {error}")
                self.add(key, min(_FIRST_DELAY * 2 ** min(self._failures[key], 20), _LONGEST_DELAY))
                self._failures[key] += 1
            except Exception as error:
                self._death = error
                return
