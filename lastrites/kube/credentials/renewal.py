"""Keeps a token for as long as it lasts."""

import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

_LEAST_SECONDS = 10.0  # between attempts, if a token seems to have expired already: clocks differ


class Token(NamedTuple):
    value: str | None  # none if the credential is a client certificate
    expires: float = math.inf


class Renewing:
    """Gives the Authorization header. A call blocks while the token is being renewed."""

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self._fetch, self._lock = fetch, threading.Lock()
        self._renew()

    def __call__(self) -> str | None:
        with self._lock:
            if time.time() >= self._due:
                self._renew()
            return self._header

    def _renew(self) -> None:
        token = self._fetch()
        left = token.expires - time.time()
        self._header = token.value and f"Bearer {token.value}"
        self._due = time.time() + (0.9 * left if left > 0 else _LEAST_SECONDS)
