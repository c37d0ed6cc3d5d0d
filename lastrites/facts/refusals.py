"""Which writes stand refused: the last try failed, and not in a way that every controller meets."""

from collections.abc import Collection
from dataclasses import dataclass

from lastrites.history.entries import Write
from lastrites.history.history import History

# Losing a race for an object is how optimistic concurrency works.
ROUTINE = (404, 409)


@dataclass(frozen=True)
class Refusal:
    """The tries of one write since it last succeeded."""

    first: Write
    last: Write

    @property
    def is_ours(self) -> bool:
        """lastrites refused it, and the API server never saw it."""
        return self.last.fault in ("fail", "fence")

    @property
    def seconds(self) -> float:
        return self.last.seconds - self.first.seconds


def standing_refusals(
    history: History, actors: Collection[str] | None = None, since: int = 0, *, routine: bool = False
) -> list[Refusal]:
    """Of these actors, or of everyone. The latest comes last.

    With `routine`, every write that its sender saw fail: a lost race or a lost reply too.
    """
    standing: dict[object, Refusal] = {}
    for write in history.entries[since:]:
        if not isinstance(write, Write) or write.canary or write.resource == "events":
            continue
        if actors is None or write.actor in actors:
            target = write.actor, write.verb, write.key, write.subresource, write.fields
            before = standing.pop(target, None)
            saw_it_fail = write.refused or write.fault == "lose-reply"
            if saw_it_fail if routine else write.refused and write.code not in ROUTINE:
                is_a_repeat = before and before.last.fault == write.fault
                standing[target] = Refusal(before.first if before and is_a_repeat else write, write)
    return list(standing.values())
