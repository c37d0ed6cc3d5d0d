"""Follows a workload's outermost steps, and gives each a title of its own."""

from collections.abc import Callable

from lastrites.explore.losses import Losses
from lastrites.explore.state import END, general
from lastrites.scenario.run import ScenarioRun


class StepByStep:
    def __init__(self, run: ScenarioRun) -> None:
        self.run, self.losses = run, Losses(run)
        self.steps: dict[str, range] = {}
        self.current, self._began, self._depth = "", 0, 0
        run.liveness.is_compared = True
        run.steps.before.append(self._enter)
        run.steps.after.append(self._leave)

    def begin(self, step: str) -> None: ...

    def end(self, step: str) -> None: ...

    def play(self, workload: Callable[[], object]) -> None:
        self.losses.add_what_stands()
        workload()
        self._enter(END)
        self._leave(END)

    def _enter(self, title: str) -> None:
        self._depth += 1
        if self._depth == 1:
            title = general(self.run, title)
            self.current = f"{title} ({len(self.steps) + 1})" if title in self.steps else title
            self._began = self.run.history.now
            self.begin(self.current)

    def _leave(self, title: str) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.end(self.current)
            self.steps[self.current] = range(self._began, self.run.history.now)
