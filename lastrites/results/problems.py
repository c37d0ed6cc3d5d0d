"""The words for a problem."""

from collections import Counter

from lastrites.facts.problems import OWNERS, Problem
from lastrites.history.conditions import Fact
from lastrites.history.entries import Revision
from lastrites.text import counted


def describe(problem: Problem) -> Fact:
    recorded = (each.index for each in problem.evidence if each.index >= 0)
    return Fact(_words(problem), next(recorded, None))


def _words(problem: Problem) -> str:
    key, sample, field = problem.key, problem.sample, problem.field
    shown = "; ".join(map(str, problem.evidence)) or f"{key} exists"
    match problem.name:
        case "leaked" if field:
            return f"left behind: the entry for {sample} in {key}, at {field}"
        case "leaked" | "stuck":
            return f"left behind: {shown}" if sample else shown
        case "late":
            return f"{key} was deleted only after {sample} had lost its finalizer"
        case "harmed":
            lost = f"{key} has lost {field}: {shown}" if field else shown
            return f"made for the sibling: {lost}" if sample else lost
        case "revived" if field == OWNERS:
            return f"{key} was given its deleted owner again"
        case "revived" if field:
            return f"{key} was to get a finalizer while terminating: {shown}"
        case "revived":
            times = counted(len(problem.evidence), "time")
            return f"{key} was made again {times} while {sample} was terminating"
        case "unserved":
            kinds = Counter(each.key.kind for each in problem.evidence if isinstance(each, Revision))
            has = ", ".join(f"{number} {kind}" for kind, number in sorted(kinds.items())) or "none"
            return f"{sample} lacks a {key.kind}; its own dependents: {has}"
        case "blocking" if field:
            return f"{key} keeps the finalizer {field}, which nothing will remove now"
        case "blocking":
            return f"{key} stays, and the API server still calls what has been uninstalled"
