"""Claims that are true or false at each moment of a history."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from lastrites.history.entries import Entry, Key, Revision
from lastrites.history.history import History


@dataclass(frozen=True)
class Fact:
    """Something that was there, and the entry that shows it."""

    text: str
    index: int | None = None


@dataclass(frozen=True)
class Condition:
    """Combine conditions with `&`, `|` and `~`, and hand them to `eventually` or `never`."""

    claim: str
    holds: Callable[[int], bool]
    facts: Callable[[int], list[Fact]]
    about: frozenset[Key] = frozenset()

    def __and__(self, other: "Condition") -> "Condition":
        return all_of([self, other])

    def __or__(self, other: "Condition") -> "Condition":
        return any_of([self, other])

    def __invert__(self) -> "Condition":
        return replace(self, claim=f"not ({self.claim})", holds=lambda moment: not self.holds(moment))

    def __bool__(self) -> bool:
        raise TypeError(f"`{self.claim}` is a condition: use eventually() or never(), and &, | or ~")

    def meaning(self, claim: str) -> "Condition":
        """The same condition in other words."""
        return replace(self, claim=claim)


def claimed(
    history: History,
    claim: str,
    holds: Callable[[int], bool],
    facts: Callable[[int], list[Fact]],
    about: Key | None = None,
) -> Condition:
    """A condition that is missed if nobody evaluates it."""

    def evaluate(moment: int) -> bool:
        history.claims.evaluated(about)
        return holds(moment)

    history.claims.made(claim)
    return Condition(claim, evaluate, facts, frozenset([about] if about else []))


def require_conditions(*given: object) -> None:
    for each in given:
        if not isinstance(each, Condition):
            kind = type(each).__name__
            hint = ": combine them with & or |" if isinstance(each, list | tuple | set) else ""
            raise TypeError(f"a condition such as `thing.gone` is needed here, not this {kind}{hint}")


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _combined(list(conditions), all, " and ")


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _combined(list(conditions), any, " or ")


def _combined(parts: list[Condition], rule: Callable[[Iterable[bool]], bool], word: str) -> Condition:
    if not parts:
        raise ValueError("a condition about nothing could never be false")
    require_conditions(*parts)
    return Condition(
        word.join(part.claim for part in parts),
        lambda moment: rule(part.holds(moment) for part in parts),
        lambda moment: list(dict.fromkeys(fact for part in parts for fact in part.facts(moment))),
        frozenset(key for part in parts for key in part.about),
    )


def occurred(
    history: History,
    claim: str,
    matches: Callable[[Entry], object],
    *,
    times: int = 1,
    since: int = 0,
    about: Key | None = None,
) -> Condition:
    """True from the moment at which enough entries have matched."""
    _require_number("times", times, 1)
    hits: list[Entry] = []
    read = since

    def hits_before(moment: int) -> int:
        nonlocal read
        hits.extend(filter(matches, history.entries[read:moment]))
        read = max(read, moment)
        return bisect_left(hits, moment, key=lambda hit: hit.index)

    def facts(moment: int) -> list[Fact]:
        shown = hits[: min(hits_before(moment), times)]
        return [Fact(str(hit), hit.index) for hit in shown] or [Fact(f"no sign that {claim}")]

    return claimed(history, claim, lambda moment: hits_before(moment) >= times, facts, about)


def tally(history: History, what: str, counts: Callable[[Revision], object], wanted: int) -> Condition:
    """True while exactly `wanted` objects exist that count. Each revision is read only once."""
    _require_number("the number wanted", wanted, 0)
    members: set[Key] = set()
    changes: list[tuple[int, int]] = [(-1, 0)]
    read = 0

    def size(moment: int) -> int:
        nonlocal read
        for entry in history.entries[read:moment]:
            if isinstance(entry, Revision):
                (members.add if not entry.deleted and counts(entry) else members.discard)(entry.key)
                if len(members) != changes[-1][1]:
                    changes.append((entry.index, len(members)))
        read = max(read, moment)
        return changes[bisect_left(changes, (moment, 0)) - 1][1]

    return claimed(
        history,
        f"{what} is {wanted}",
        lambda moment: size(moment) == wanted,
        lambda moment: [Fact(f"{what} is {size(moment)}")],
    )


def _require_number(name: str, number: object, least: int) -> None:
    if not isinstance(number, int) or number < least:
        raise ValueError(f"{name} must be a whole number, {least} or more")


class Scan:
    """Looks for the first moment at which a condition holds, and skips none."""

    def __init__(self, history: History, condition: Condition, since: int) -> None:
        self._history, self._condition = history, condition
        self.moment = since

    def found(self) -> bool:
        while not self._condition.holds(self.moment):
            if self.moment >= self._history.now:
                return False
            self.moment += 1
        return True
