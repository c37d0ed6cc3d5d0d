"""Failures that a team has accepted: by check, problem and kind, and never by their words."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lastrites.results.result import FoundProblem, Result
from lastrites.subject import Accepted


def with_acceptance(result: Result, entries: Sequence[Accepted]) -> Result:
    """A failure is accepted only if each of its problems is."""
    its = [each for each in entries if {result.scenario, check_of(result.scenario)} & set(each.check)]

    def reason(problem: FoundProblem) -> str:
        matching = (it for it in its if (it.problem, it.kind.lower()) == (problem.name, problem.kind.lower()))
        return next((each.reason for each in matching), "")

    result = result.replace(problems=[each.replace(accepted=reason(each)) for each in result.problems])
    if result.verdict != "pass" and not result.is_accepted:
        return result  # it may have ended before it came to the accepted problem
    found = {(each.name, each.kind.lower()) for each in result.problems}
    over = [
        f"the accepted failure ({each.problem} {each.kind}) no longer happens: take it out of [[accept]]"
        for each in its
        if (each.problem, each.kind.lower()) not in found
    ]
    return result.replace(warnings=[*result.warnings, *over])


def check_of(scenario: str) -> str:
    """Without the name of its sample."""
    return scenario.partition("[")[0]


def lines_to_accept(rows: Sequence[Result]) -> Iterator[str]:
    checks: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in rows:
        for problem in row.problems if row.verdict == "fail" else ():
            if not problem.accepted:
                checks[problem.name, problem.kind][row.scenario] = None
    if checks:
        yield "To accept a failure for now, add its lines to lastrites.toml, with a reason:"
    for (name, kind), its in checks.items():
        yield "[[accept]]"
        yield f"check = {json.dumps(list(its), ensure_ascii=False)}"
        yield from (f'problem = "{name}"', f"kind = {json.dumps(kind, ensure_ascii=False)}", 'reason = ""')
