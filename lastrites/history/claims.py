"""The claims that a scenario has made and checked, by which a pass that proves nothing is known."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lastrites.history.entries import Key


@dataclass
class Claims:
    unevaluated: list[str] = field(default_factory=list)  # made since any was last evaluated
    any_evaluated: bool = False
    any_asserted: bool = False
    asserted_of: set[Key] = field(default_factory=set)
    _asserting: bool = False
    _aside: bool = False

    def made(self, claim: str) -> None:
        if not self._aside:
            self.unevaluated.append(claim)

    def evaluated(self, about: Key | None = None) -> None:
        if not self._aside:
            self.unevaluated.clear()
            self.any_evaluated = True
            if about and self._asserting:
                self.asserted_of.add(about)

    @contextmanager
    def asserting(self) -> Iterator[None]:
        self.evaluated()
        self.any_asserted |= not self._aside
        before, self._asserting = self._asserting, True
        try:
            yield
        finally:
            self._asserting = before

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What the harness checks for its own ends is no claim of the scenario's."""
        before, self._aside = self._aside, True
        try:
            yield
        finally:
            self._aside = before
