"""Writes a finding out as a pytest scenario."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from pprint import pformat

from lastrites import bundle
from lastrites.explore.findings import Finding
from lastrites.explore.plan import ON_OBJECTS, Plan
from lastrites.explore.state import COUNT, DELETED, END, TERMINATING
from lastrites.kube.kinds import Json
from lastrites.text import printable


def scenario_text(finding: Finding, workload: str, rehearsal: Json) -> str:
    """Whatever came from a cluster goes in as a comment or a literal, never as code."""
    best, source, result = finding.best, rehearsal["source"], rehearsal["result"]
    holder, _, method = source["function"].partition(".")
    fixtures = [f"{name}={fixture}" for name, fixture in source["arguments"].items()]
    call = ", ".join([*fixtures, *_keywords(source["constants"])])
    bundled = Path(source["import_root"]) == bundle.ROOT
    project = "" if bundled else ", ".join(map(repr, [source["import_root"], *source["conftests"]]))
    found_on = _keywords({**source["found_on"], "kubernetes": result.kubernetes})
    arguments = [
        f"lambda: workload{f'().{method}' if method else ''}({call})",
        *_arguments(finding, rehearsal),
    ]
    story = [
        f"Found by `lastrites explore {workload}`.",
        f"Subject: {result.subject} on Kubernetes {result.kubernetes}.",
        "",
        *_story(best.plan, [step for step in rehearsal["states"] if step != END]),
        "",
        f"What went wrong ({best.violation['oracle']}): {best.violation['summary']}",
        *([f"In a real cluster that needs {needs}."] if (needs := best.violation.get("needs")) else []),
        *(["It depends on a race, so this scenario may pass while the bug is there."] if best.raced else []),
    ]
    comment = [
        f"# {part}".rstrip()
        for line in story
        for part in textwrap.wrap(printable(line), 100, subsequent_indent="      ") or [""]
    ]
    return f'''{chr(10).join(comment)}
import pytest

from lastrites.explore.replay import Plan, {"PlannedFault, " if best.plan[1:] else ""}plugins_of, replay

pytest_plugins = plugins_of({project})


@pytest.mark.found_on({", ".join(found_on)})
def {Path(finding.scenario_file).stem}({", ".join(source["fixtures"])}):
    """The life cycle must come to its right end in spite of the fault."""
    from {source["module"]} import {holder} as workload

{textwrap.indent(_call("replay", arguments), "    ")}
'''


def _story(plan: Plan, steps: list[str]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"{number}. {step}"
        if plan and plan[0].step == step:
            yield f"   FAULT {'afterwards' if plan[0].follows_its_step else 'meanwhile'}: {plan[0]}"
            yield from (f"   FAULT in the recovery: {each}" for each in plan[1:])


def _arguments(finding: Finding, rehearsal: Json) -> Iterator[str]:
    plan, expect = finding.best.plan, finding.best.violation["expect"]
    if plan[1:]:
        yield _call("fault=Plan", [_call("PlannedFault", _keywords(each.as_json())) for each in plan])
    else:
        yield _call("fault=Plan", _keywords(plan.as_json())) if plan else "fault=None"
    if expect:
        plain = {
            step: {
                name: value or 0 if name.endswith((COUNT, TERMINATING, DELETED)) else value
                for name, value in state.items()
            }
            for step, state in expect.items()
        }
        yield f"expect={pformat(plain, width=90)}"
    if plan and (plan[0].kind in ON_OBJECTS or plan[0].deletes_early):
        yield f"ends_by_deleting={rehearsal['deletes']!r}"


def _call(function: str, arguments: list[str]) -> str:
    lines = textwrap.indent("".join(f"{each},\n" for each in arguments), "    ")
    return f"{function}(\n{lines})"


def _keywords(values: Json) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]
