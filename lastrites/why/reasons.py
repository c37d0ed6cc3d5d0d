"""Why an object stays, how sure that is, and what to do about it."""

import json
import shlex
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from lastrites.facts.certainty import Certainty
from lastrites.why.items import Item

# The most specific first. docs/why.md says what each means.
CODES = (
    "referent-gone",
    "webhook",
    "policy",
    "conversion",
    "invalid",
    "refused",
    "owner-invalid",
    "node",
    "api-service",
    "recreated",
    "cycle",
    "known-bug",
    "controller-failing",
    "controller-gone",
    "budget",
    "in-use",
    "reported",
    "owner-gone",
    "owner-replaced",
    "paused",
    "owner-paused",
    "unused",
    "upgraded",
    "namespace",
    "finalizer",
    "kubelet",
    "not-deleted",
    "collector",
    "unknown",
)
# In a command, the object that has the reason. Thousands of objects can then share one reason.
ITSELF = "\0"
_HEDGES = ("", "probably: ", "a guess: ", "", "")


class Command(str):
    """A line that is to be pasted, and so is never cut short."""


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    arguments: tuple[str, ...] = ()
    safe: bool = True  # otherwise `text` says what to make sure of first
    program: str = "kubectl"

    def command(self, item: Item, options: tuple[str, ...]) -> str | None:
        """None if a name cannot be shown as it is: a command with an altered one could hit another object."""
        if not self.arguments:
            return None
        before, after = _quoted(self, options)
        line = before if after is None else before + shlex.join(address_of(item)) + after
        return line if line.isprintable() else None


@lru_cache
def _quoted(step: Step, options: tuple[str, ...]) -> tuple[str, str | None]:
    line = shlex.join([*step.program.split(), *options, *step.arguments])
    before, _, after = line.partition(shlex.quote(ITSELF))
    return (before, after) if ITSELF in step.arguments else (line, None)


@dataclass(frozen=True, slots=True, eq=False)
class Reason:
    code: str
    finding: str
    certainty: Certainty = Certainty.OBSERVED
    steps: tuple[Step, ...] = ()
    source: str = ""  # what objects with this cause have in common, if the words differ between them
    quote: str = ""  # what the cluster itself said, which alone may be searched for names
    is_last_resort: bool = False  # its only cure is force, so any other likely cause comes first

    @property
    def text(self) -> str:
        return _HEDGES[self.certainty] + self.finding

    @property
    def rank(self) -> tuple[int, int]:
        return (
            (Certainty.LIKELY, len(CODES))
            if self.is_last_resort
            else (self.certainty, CODES.index(self.code))
        )

    @property
    def is_symptom(self) -> bool:
        return self.certainty >= Certainty.UNKNOWN


def address(type: str, name: str, namespace: str = "") -> tuple[str, ...]:
    """As one word with its type, a name cannot be taken for an option."""
    return (f"{type.lower()}/{name}", *(("-n", namespace) if namespace else ()))


def address_of(item: Item) -> tuple[str, ...]:
    return address(item.type, item.name, item.namespace)


def json_patch(target: tuple[str, ...], operations: Any) -> tuple[str, ...]:
    return ("patch", *target, "--type=json", "-p", json.dumps(operations, separators=(",", ":")))


def removal(target: tuple[str, ...], path: str, expected: Any, field: str = "") -> tuple[str, ...]:
    """Removes one entry of a list, unless another has taken its place."""
    return json_patch(
        target, [{"op": "test", "path": path + field, "value": expected}, {"op": "remove", "path": path}]
    )
