"""Bisection over releases, each of which costs a build unless it is in the cache."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field


@dataclass
class Bisection:
    """The first of `releases` has the old outcome, and the last does not."""

    releases: Sequence[str]
    cached: Collection[str] = ()
    skipped: list[str] = field(default_factory=list)

    def run(self, has_changed: Callable[[str], bool | None]) -> Sequence[str]:
        """The last release before the change, the first after it, and between them any that gave None."""
        window = self.releases
        while untried := [each for each in window[1:-1] if each not in self.skipped]:
            probe = self._choose(untried, window)
            changed = has_changed(probe)
            if changed is None:
                self.skipped.append(probe)
            else:
                at = window.index(probe)
                window = window[: at + 1] if changed else window[at:]
        return window

    def _choose(self, untried: list[str], window: Sequence[str]) -> str:
        # Behaviour mostly changes where a series begins, so those places are tried before any other.
        starts = [each for each in untried if each.endswith(".0")]
        before_start = [each for each in untried if each == window[-2] and window[-1].endswith(".0")]
        choices = [each for each in untried if each in self.cached] or starts or before_start or untried
        return choices[(len(choices) - 1) // 2]
