"""The ways in which a run can be wrong. None of them knows any controller or any bug."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from lastrites.explore.actors import controllers
from lastrites.explore.state import (
    COUNT,
    TERMINATING,
    Difference,
    State,
    general,
    group_of,
    is_terminating,
    observe,
    present,
)
from lastrites.history.conditions import Fact
from lastrites.history.entries import ROUTINE_REFUSALS, Call, Entry, Log, Revision, Write
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun

Oracle = Literal["stuck", "leak", "never-converged", "refused", "panic", "harm", "differs"]

_PANIC = re.compile(r"^(panic|fatal error): |Observed a panic|panicked at ")


@dataclass(eq=False)
class Violation(WrongState):
    oracle: Oracle
    summary: str
    about: list[str]  # what is wrong, in words that are the same for every run with this cause
    expect: dict[str, State] = field(default_factory=dict)  # the part of the reference that a replay needs


def unlike_reference(
    run: ScenarioRun, step: str, differences: list[Difference], expected: State
) -> Violation:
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
    objects = [Fact(str(each), each.index) for each in present(run) if group_of(each) in groups]
    return Violation(
        "the same state as in a run without faults",
        [*(Fact(str(each)) for each in differences[:10]), *objects],
        oracle,
        summary,
        (oracle == "leak" and _owners_of_surplus(groups, expected, observe(run))) or groups,
        {step: {each.observation: each.expected for each in telling}},
    )


def _owners_of_surplus(groups: list[str], expected: State, actual: State) -> list[str]:
    """Whichever kinds one owner leaves behind, the cause is the same."""
    names = [f"{group}: metadata.ownerReferences" for group in groups]
    surplus = (Counter[str](actual.get(name, [])) - Counter(expected.get(name, [])) for name in names)
    return sorted({f"owned by {owner}" for owners in surplus for owner in owners})


def unfinished(run: ScenarioRun, expected: str, found: list[Fact]) -> Violation:
    """Something that the workload waited for did not come."""
    claim = general(run, expected).partition(", within ")[0]
    # The claim may hold generated names, so only the kinds in it are the same from run to run.
    kinds = sorted({each.key.kind for each in run.history.latest()} & set(claim.split()))
    return _stuck(run, expected, found) or Violation(
        expected, found, "never-converged", f"never true: {claim}", kinds
    )


def unsettled(run: ScenarioRun, message: str) -> Violation:
    """The subject ignores a canary or never goes quiet, which an object that is stuck may well cause."""
    expected, found = "the subject settles", [Fact(message)]
    return _stuck(run, expected, found) or Violation(
        expected, found, "never-converged", message.splitlines()[0], []
    )


def _stuck(run: ScenarioRun, expected: str, found: list[Fact]) -> Violation | None:
    if not (stuck := [each for each in present(run) if is_terminating(each)]):
        return None
    groups = sorted({group_of(each) for each in stuck})
    facts = list(dict.fromkeys([*(Fact(str(each), each.index) for each in stuck), *found]))
    return Violation(expected, facts, "stuck", f"{' and '.join(groups)} never finished deleting", groups)


def harm(
    run: ScenarioRun, step: str, excess: list[Difference], losses: list[Revision], since: int
) -> Violation | None:
    """More objects of a kind have been deleted than without faults, and since the fault, by the subject."""
    groups = {each.group for each in excess}
    suspects = (each for each in losses if group_of(each) in groups and each.index >= since)
    deeds = [(lost, deed) for lost in suspects if (deed := _deletion_by_subject(run, lost, since))]
    if not deeds:
        return None
    harmed = sorted({group_of(lost) for lost, _ in deeds})
    return Violation(
        "the subject deletes nothing that it keeps in a run without faults",
        [Fact(str(each), each.index) for lost, deed in deeds[:5] for each in (deed, lost)],
        "harm",
        f"the subject deleted a {' and a '.join(harmed)} that it keeps without faults",
        harmed,
        {step: {each.observation: each.expected for each in excess if each.group in harmed}},
    )


def _deletion_by_subject(run: ScenarioRun, lost: Revision, since: int) -> Entry | None:
    def did_it(entry: Entry) -> bool:
        if isinstance(entry, Call):  # only the subject calls a fake
            return entry.server == lost.key.cluster and entry.index < lost.index
        if not isinstance(entry, Write) or entry.refused or entry.actor not in actors:
            return False
        named = entry.key._replace(name=lost.key.name) if entry.verb == "deletecollection" else entry.key
        return named == lost.key and (entry.verb.startswith("delete") or entry.subresource == "eviction")

    actors = controllers(run)
    # A write is recorded when it is answered, which may be just before or after its effect.
    deeds = filter(did_it, run.history.entries[since:])
    return min(deeds, key=lambda each: abs(each.index - lost.index), default=None)


def crashed(message: str, witness: Entry | None = None) -> Violation:
    fact = Fact(message, witness.index if witness else None)
    return Violation("the subject keeps running", [fact], "panic", message.splitlines()[0][:200], [])


def panic(run: ScenarioRun) -> Violation | None:
    """A panic that the subject recovered from shows only in its log."""
    actors = controllers(run)
    for entry in run.history.entries:
        if isinstance(entry, Log) and entry.actor in actors and _PANIC.search(entry.text):
            return crashed(str(entry), entry)
    return None


def open_refusals(run: ScenarioRun) -> list[list[Write]]:
    """For each write that the API server itself refused when it was last tried, the run of refusals."""
    actors = controllers(run)
    runs: dict[tuple[str, ...], list[Write]] = defaultdict(list)
    for write in run.history.entries:
        if isinstance(write, Write) and write.actor in actors and not write.fault and not write.canary:
            target = (write.cluster, write.verb, write.resource, write.subresource, write.name, write.fields)
            if not write.refused:
                runs.pop(target, None)
            elif write.code not in ROUTINE_REFUSALS and write.resource != "events":
                runs[target].append(write)
    return list(runs.values())


def judge_refusals(run: ScenarioRun) -> None:
    """If a write has been refused, give the subject time to try it again."""
    run.waiter.until(lambda: not open_refusals(run) or refused_again(run), 2 * run.liveness.retry_seconds)
    if violation := refused_again(run):
        raise violation


def refused_again(run: ScenarioRun) -> Violation | None:
    """A write that was refused, and refused again after the subject had backed off."""
    for refusals in open_refusals(run):
        first, last = refusals[0], refusals[-1]
        if last.seconds - first.seconds >= 0.8 * run.subject.retry_seconds:
            write = f"{last.verb} of {last.resource}"
            return Violation(
                "no write is refused again and again",
                [Fact(str(each), each.index) for each in (first, last)],
                "refused",
                f"{last.actor}'s {write} is refused again and again: {last.message}",
                [last.resource],
            )
    return None
