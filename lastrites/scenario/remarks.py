"""What stands beside a scenario's verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field

from lastrites.history.conditions import Fact
from lastrites.history.entries import Key
from lastrites.kube.kinds import Json
from lastrites.scenario.outcomes import WrongState


@dataclass
class Remarks:
    bug_was_seen_here: bool = False  # the scenario's known bug, on this very version
    sample: Callable[[], Json | None] = lambda: None  # what was tested
    causes: Callable[[], list[Fact]] = list  # what may explain a failure
    warnings: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)  # why a pass had nothing to bite on, with the remedy

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def wrong_state(
        self, expected: str, found: list[Fact], about: frozenset[Key] = frozenset()
    ) -> WrongState:
        causes = [each for each in self.causes() if each not in found]
        return WrongState(expected, list(dict.fromkeys([*found, *causes])), objects=about, causes=causes)
