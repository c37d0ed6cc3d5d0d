"""Named steps, which make a scenario read like its report and say where it failed."""

from collections.abc import Iterator
from contextlib import contextmanager

from lastrites.history.entries import Step
from lastrites.scenario.stage import Stage


class Steps:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    @contextmanager
    def __call__(self, title: str) -> Iterator[None]:
        outer, self._stage.step = self._stage.step, title
        for hook in self._stage.before_step:
            hook(title)
        self._stage.history.record(Step(title))
        yield
        for hook in self._stage.after_step:
            hook(title)
        self._stage.step = outer  # not reached after a failure, which must name its step
