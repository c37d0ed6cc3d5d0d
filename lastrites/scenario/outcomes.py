"""How an assertion says no."""

from dataclasses import dataclass, field

from lastrites.facts.problems import Problem
from lastrites.history.conditions import Fact
from lastrites.history.entries import Key


@dataclass(eq=False)
class WrongState(AssertionError):
    expected: str
    found: list[Fact]
    objects: frozenset[Key] = field(default=frozenset(), kw_only=True)  # those that `expected` names
    problems: list[Problem] = field(default_factory=list, kw_only=True)  # where `found` puts those into words
    causes: list[Fact] = field(default_factory=list, kw_only=True)  # those in `found` that may explain it
    cure: str = field(default="", kw_only=True)  # the usual one, in a sentence

    def __str__(self) -> str:
        return "\n".join([f"expected: {self.expected}", *(f"found: {fact.text}" for fact in self.found)])


class Symptom(WrongState):
    """The wrong state is the one that the scenario named as its bug's own."""
