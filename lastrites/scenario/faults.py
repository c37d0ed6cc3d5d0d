"""A trap, as a scenario sees it."""

from lastrites.history.entries import Note
from lastrites.history.traps import Trap
from lastrites.scenario.conditions import Condition, occurred
from lastrites.scenario.stage import Stage


class Fault:
    def __init__(self, stage: Stage, description: str, trap: Trap) -> None:
        self._stage, self._description, self._trap = stage, description, trap
        self._since = stage.history.now
        stage.traps.set(trap)
        stage.act(Note(f"set a fault: {description}"))

    @property
    def fired(self) -> Condition:
        return self.fired_times(1)

    def fired_times(self, times: int) -> Condition:
        return occurred(
            self._stage.history,
            f"the fault fired{f' {times} times' if times > 1 else ''}: {self._description}",
            lambda entry: any(entry is prey for prey in self._trap.caught),
            times=times,
            since=self._since,
        )

    def release(self) -> None:
        """Lift the fault. A call that it holds goes on."""
        self._stage.act(Note(f"lifted the fault: {self._description}"))
        self._trap.lift()

    def fail(self) -> None:
        """Lift the fault. A call that it holds fails."""
        self._stage.act(Note(f"failed the held call: {self._description}"))
        self._trap.lift(failing=True)
