"""The ways in which a run can be wrong. None of them knows any controller or any bug."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from lastrites.explore.actors import controllers
from lastrites.explore.state import (
    COUNT,
    OWNERS,
    TERMINATING,
    Difference,
    Group,
    Observation,
    general,
    observe,
    present,
)
from lastrites.facts import problems
from lastrites.facts.problems import Problem
from lastrites.facts.refusals import Refusal, standing_refusals
from lastrites.history.conditions import Fact
from lastrites.history.entries import Entry, Log, Revision
from lastrites.kube.kinds import Json
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun

Oracle = Literal["stuck", "leak", "never-converged", "refused", "panic", "harm", "differs", "undecided"]

_PANIC = re.compile(r"^(panic|fatal error): |Observed a panic|panicked at ")


@dataclass(eq=False)
class Violation(WrongState):
    oracle: Oracle
    summary: str
    about: list[str]  # what is wrong, in words that are the same for every run with this cause
    step: str = ""
    differences: list[Difference] = field(default_factory=list)  # from the runs without faults, at that step
    lasting: bool = False  # it has outlasted the patient wait

    def as_json(self, run: ScenarioRun) -> Json:
        """`expect` is the part of the reference that a replay needs."""
        expected = {str(each.observation): each.expected for each in self.differences}
        return {
            "oracle": self.oracle,
            "summary": run.redactor.text(self.summary).replace(run.id, "<id>"),
            "about": self.about,
            "expect": {self.step: expected} if expected else {},
            "lasting": self.lasting,
        }

    def undecided(self, seconds: float) -> "Violation":
        summary = (
            f"a restart mended it after {seconds:.0f} s of silence, so lastrites cannot tell whether a later "
            f"retry would have: {self.summary}"
        )
        return replace(self, oracle="undecided", summary=summary)


def unlike_reference(run: ScenarioRun, step: str, differences: list[Difference]) -> Violation:
    stuck = [each for each in differences if each.is_surplus(TERMINATING)]
    leaked = [each for each in differences if each.is_surplus(COUNT)]
    oracle: Oracle = "stuck" if stuck else "leak" if leaked else "differs"
    telling = stuck or leaked or differences
    groups = {each.group for each in telling}
    objects, names = [each for each in present(run) if Group.of(each.key) in groups], _names(groups)
    summary = {
        "stuck": f"{' and '.join(names)} never finished deleting",
        "leak": f"{' and '.join(names)} left behind",
        "differs": "; ".join(map(str, telling[:2])) + ("; and more" if telling[2:] else ""),
    }[oracle]
    return Violation(
        "the same state as in a run without faults",
        [*(Fact(str(each)) for each in differences[:10]), *_facts(objects)],
        oracle,
        summary,
        (oracle == "leak" and _owners_of_surplus(run, leaked)) or names,
        step,
        telling,
        problems=problems.stuck(objects) if stuck else problems.left_over(objects if leaked else []),
    )


def _owners_of_surplus(run: ScenarioRun, leaked: list[Difference]) -> list[str]:
    """Whichever kinds one owner leaves behind, the cause is the same."""
    actual, found = observe(run), set[str]()
    for each in leaked:
        owners = Observation(each.group, OWNERS)
        found |= set(Counter(actual.get(owners, [])) - Counter(each.among.get(owners, [])))
    return sorted(f"owned by {owner}" for owner in found)


def unfinished(run: ScenarioRun, wrong: WrongState) -> Violation:
    """Something that the workload waited for did not come."""
    kinds = sorted({key.kind for key in wrong.objects})
    return _stuck(run, wrong.expected, wrong.found) or Violation(
        wrong.expected, wrong.found, "never-converged", f"never true: {general(run, wrong.expected)}", kinds
    )


def unsettled(run: ScenarioRun, message: str) -> Violation:
    """The subject ignores a canary or never goes quiet, which an object that is stuck may well cause."""
    expected, found = "the subject settles", [Fact(message)]
    return _stuck(run, expected, found) or Violation(
        expected, found, "never-converged", message.splitlines()[0], []
    )


def _stuck(run: ScenarioRun, expected: str, found: list[Fact]) -> Violation | None:
    if not (stuck := problems.stuck(present(run))):
        return None
    names, facts = _groups_of(stuck), list(dict.fromkeys([*_evidence(stuck), *found]))
    summary = f"{' and '.join(names)} never finished deleting"
    return Violation(expected, facts, "stuck", summary, names, problems=stuck)


def harm(
    run: ScenarioRun, step: str, excess: list[Difference], losses: list[Revision], since: int
) -> Violation | None:
    """More objects of a kind have been deleted than without faults, and since the fault, by the subject."""
    groups = {each.group for each in excess}
    suspects = (each for each in losses if Group.of(each.key) in groups and each.index >= since)
    harmed = [it for lost in suspects if (it := problems.harmed(run.history, lost, controllers(run), since))]
    if not (names := _groups_of(harmed)):
        return None
    return Violation(
        "the subject deletes nothing that it keeps in a run without faults",
        _evidence(harmed[:5]),
        "harm",
        f"the subject deleted a {' and a '.join(names)} that it keeps without faults",
        names,
        step,
        [each for each in excess if any(Group.of(it.key) == each.group for it in harmed)],
        problems=harmed,
    )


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


def judge_refusals(run: ScenarioRun) -> None:
    """If a write has been refused, give the subject time to try it again."""
    run.waiter.until(lambda: not _refusals(run) or refused_again(run), 2 * run.liveness.retry_seconds)
    if violation := refused_again(run):
        raise violation


def refused_again(run: ScenarioRun) -> Violation | None:
    """A write that was refused, and refused again after the subject had backed off."""
    for refusal in _refusals(run):
        if refusal.seconds >= 0.8 * run.subject.retry_seconds:
            last = refusal.last
            return Violation(
                "no write is refused again and again",
                _facts([refusal.first, last]),
                "refused",
                f"{last.actor}'s {last.verb} of {last.resource} is refused again and again: {last.message}",
                [last.resource],
            )
    return None


def _refusals(run: ScenarioRun) -> list[Refusal]:
    """By the API server itself, the oldest first."""
    standing = (each for each in standing_refusals(run.history, controllers(run)) if not each.last.fault)
    return sorted(standing, key=lambda each: each.first.index)


def _facts(entries: Iterable[Entry]) -> list[Fact]:
    return [Fact(str(each), each.index) for each in entries]


def _evidence(found: list[Problem]) -> list[Fact]:
    return _facts(entry for each in found for entry in each.evidence)


def _groups_of(found: list[Problem]) -> list[str]:
    return _names({Group.of(each.key) for each in found})


def _names(groups: set[Group]) -> list[str]:
    return sorted(map(str, groups))
