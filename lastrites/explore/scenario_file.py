"""Writes a finding out as a pytest scenario."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from pprint import pformat

from lastrites import bundle
from lastrites.explore.findings import Finding
from lastrites.explore.plan import ON_OBJECTS, Plan
from lastrites.explore.state import COUNT, END, TERMINATING
from lastrites.kube.kinds import Json
from lastrites.results.rows import subject_label
from lastrites.text import printable


def scenario_text(finding: Finding, workload: str, rehearsal: Json) -> str:
    """Whatever came from a cluster goes in as a comment or a literal, never as code."""
    best, source, row = finding.best, rehearsal["source"], rehearsal["row"]
    holder, _, method = source["function"].partition(".")
    call = ", ".join(f"{name}={fixture}" for name, fixture in source["arguments"].items())
    bundled = Path(source["import_root"]) == bundle.ROOT
    project = "" if bundled else ", ".join(map(repr, [source["import_root"], *source["conftests"]]))
    found_on = _keywords({**source["found_on"], "kubernetes": row["kubernetes"]})
    arguments = [
        f"lambda: workload{f'().{method}' if method else ''}({call})",
        *_arguments(finding, rehearsal),
    ]
    story = [
        f"Found by `lastrites explore {workload}`.",
        f"Subject: {subject_label(row)} on Kubernetes {row['kubernetes']}.",
        "",
        *_story(best.plan, [step for step in rehearsal["states"] if step != END]),
        "",
        f"What went wrong ({best.violation['oracle']}): {best.violation['summary']}",
    ]
    comment = [
        f"# {part}".rstrip()
        for line in story
        for part in textwrap.wrap(printable(line), 100, subsequent_indent="      ") or [""]
    ]
    return f'''{chr(10).join(comment)}
import pytest

from lastrites.explore.replay import Plan, plugins_of, replay

pytest_plugins = plugins_of({project})


@pytest.mark.found_on({", ".join(found_on)})
def {Path(finding.scenario_file).stem}({", ".join(source["fixtures"])}):
    """The life cycle must come to its right end in spite of the fault."""
    from {source["module"]} import {holder} as workload

    replay(
{textwrap.indent("".join(f"{each},{chr(10)}" for each in arguments), " " * 8)}    )
'''


def _story(plan: Plan | None, steps: list[str]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"{number}. {step}"
        if plan and plan.step == step:
            yield f"   FAULT {'afterwards' if plan.kind in ON_OBJECTS else 'meanwhile'}: {plan.fault}"


def _arguments(finding: Finding, rehearsal: Json) -> Iterator[str]:
    plan, expect = finding.best.plan, finding.best.violation["expect"]
    fields = "".join(f"    {each},\n" for each in _keywords(plan.as_json())) if plan else ""
    yield f"fault=Plan(\n{fields})" if plan else "fault=None"
    if expect:
        plain = {
            step: {
                name: value or 0 if name.endswith((COUNT, TERMINATING)) else value
                for name, value in state.items()
            }
            for step, state in expect.items()
        }
        yield f"expect={pformat(plain, width=90)}"
    if plan and plan.kind in ON_OBJECTS:
        yield f"ends_by_deleting={rehearsal['deletes']!r}"


def _keywords(values: Json) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]
