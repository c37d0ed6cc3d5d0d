"""Named steps, which make a scenario read like its report and say where it failed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lastrites.history.entries import Step
from lastrites.history.history import History


class Steps:
    def __init__(self, history: History) -> None:
        self.title = ""  # of the one that is running
        self.before: list[Callable[[str], None]] = []
        self.after: list[Callable[[str], None]] = []
        self._history = history

    @contextmanager
    def __call__(self, title: str) -> Iterator[None]:
        outer, self.title = self.title, title
        for hook in self.before:
            hook(title)
        self._history.record(Step(title))
        yield
        for hook in self.after:
            hook(title)
        self.title = outer  # not reached after a failure, which must name its step
