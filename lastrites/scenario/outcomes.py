"""How an assertion says no."""

from dataclasses import dataclass

from lastrites.history.conditions import Fact


@dataclass(eq=False)
class WrongState(AssertionError):
    expected: str
    found: list[Fact]

    def __str__(self) -> str:
        return "\n".join([f"expected: {self.expected}", *(f"found: {fact.text}" for fact in self.found)])


class Symptom(WrongState):
    """The wrong state is the one that the scenario named as its bug's own."""
