"""The ways in which a run can be wrong. None of them knows any controller or any bug."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from lastrites.explore.state import COUNT, TERMINATING, Difference, State, general, group_of, observe, present
from lastrites.history.entries import Entry, Log, Write, is_canary
from lastrites.scenario.conditions import Fact
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.stage import Stage

Oracle = Literal["stuck", "leak", "never-converged", "refused", "panic", "differs"]

_PANIC = re.compile(r"^(panic|fatal error): |Observed a panic|panicked at ")
# A lost race for an object is how optimistic concurrency works, and not a refusal.
_ROUTINE_CODES = (404, 409)


@dataclass(eq=False)
class Violation(WrongState):
    oracle: Oracle
    summary: str
    about: list[str]  # what is wrong, in words that are the same for every run with this cause
    expect: dict[str, State] = field(default_factory=dict)  # the part of the reference that a replay needs


def unlike_reference(stage: Stage, step: str, differences: list[Difference], expected: State) -> Violation:
    stuck = [each for each in differences if each.is_surplus(TERMINATING)]
    leaked = [each for each in differences if each.is_surplus(COUNT)]
    oracle: Oracle = "stuck" if stuck else "leak" if leaked else "differs"
    telling = stuck or leaked or differences
    groups = sorted({each.group for each in telling})
    summary = {
        "stuck": f"{' and '.join(groups)} never finished deleting",
        "leak": f"{' and '.join(groups)} left behind",
        "differs": "; ".join(map(str, telling[:2])) + ("; and more" if telling[2:] else ""),
    }[oracle]
    objects = [Fact(str(each), each.index) for each in present(stage) if group_of(each) in groups]
    return Violation(
        "the same state as in a run without faults",
        [*(Fact(str(each)) for each in differences[:10]), *objects],
        oracle,
        summary,
        (oracle == "leak" and _owners_of_surplus(groups, expected, observe(stage))) or groups,
        {step: {each.observation: each.expected for each in telling}},
    )


def _owners_of_surplus(groups: list[str], expected: State, actual: State) -> list[str]:
    """Whichever kinds one owner leaves behind, the cause is the same."""
    names = [f"{group}: metadata.ownerReferences" for group in groups]
    surplus = (Counter[str](actual.get(name, [])) - Counter(expected.get(name, [])) for name in names)
    return sorted({f"owned by {owner}" for owners in surplus for owner in owners})


def unfinished(stage: Stage, expected: str, found: list[Fact]) -> Violation:
    """Something that the workload waited for did not come."""
    stuck = [each for each in present(stage) if "deletionTimestamp" in each.metadata]
    if not stuck:
        claim = general(stage, expected).partition(", within ")[0]
        # The claim may hold generated names, so only the kinds in it are the same from run to run.
        kinds = {each.key.kind for each in stage.history.latest()} & set(claim.split())
        return Violation(expected, found, "never-converged", f"never true: {claim}", sorted(kinds))
    groups = sorted({group_of(each) for each in stuck})
    facts = list(dict.fromkeys([*(Fact(str(each), each.index) for each in stuck), *found]))
    return Violation(expected, facts, "stuck", f"{' and '.join(groups)} never finished deleting", groups)


def crashed(message: str, witness: Entry | None = None) -> Violation:
    fact = Fact(message, witness.index if witness else None)
    return Violation("the subject keeps running", [fact], "panic", message.splitlines()[0][:200], [])


def panic(stage: Stage) -> Violation | None:
    """A panic that the subject recovered from shows only in its log."""
    actors = {each.name for each in stage.controllers}
    for entry in stage.history.entries:
        if isinstance(entry, Log) and entry.actor in actors and _PANIC.search(entry.text):
            return crashed(str(entry), entry)
    return None


def open_refusals(stage: Stage) -> list[list[Write]]:
    """For each write that the API server itself refused when it was last tried, the run of refusals."""
    actors = {each.name for each in stage.controllers}
    runs: dict[tuple[str, ...], list[Write]] = defaultdict(list)
    for write in stage.history.entries:
        if isinstance(write, Write) and write.actor in actors and not write.fault and not is_canary(write):
            target = (write.place, write.verb, write.resource, write.subresource, write.name, write.fields)
            if not write.refused:
                runs.pop(target, None)
            elif write.code not in _ROUTINE_CODES and write.resource != "events":
                runs[target].append(write)
    return list(runs.values())


def refused_again(stage: Stage) -> Violation | None:
    """A write that was refused, and refused again after the subject had backed off."""
    for run in open_refusals(stage):
        first, last = run[0], run[-1]
        if last.seconds - first.seconds >= 0.8 * stage.subject.retry_seconds:
            write = f"{last.verb} of {last.resource}"
            return Violation(
                "no write is refused again and again",
                [Fact(str(each), each.index) for each in (first, last)],
                "refused",
                f"{last.actor}'s {write} is refused again and again: {last.message}",
                [last.resource],
            )
    return None
