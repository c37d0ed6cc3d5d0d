"""What a search leaves for people: findings.json, a scenario for each finding, the timeline and a summary."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lastrites.explore.findings import FINDINGS_FILE, FORMAT, REPLAYS, STANDINGS
from lastrites.explore.scenario_file import scenario_text
from lastrites.explore.search import Search
from lastrites.host.files import write_atomically
from lastrites.kube.kinds import Json
from lastrites.results.reports import write_reports
from lastrites.results.result import TestedSubject
from lastrites.text import counted


def as_json(search: Search, accepted: set[str], *, complete: bool) -> Json:
    row = search.rehearsal["result"].as_json()
    tried = [each for each in search.trials if each["fault"]["kind"] != "none"]
    outcomes = Counter(each["outcome"] for each in search.trials)
    findings = sorted(search.findings.values(), key=lambda each: each.id)
    return {
        "format": FORMAT,
        "workload": search.workload,
        **{name: row[name] for name in ("subject", "kubernetes", "backend")},
        "seed": search.scope.seed,
        "depth": search.scope.depth,
        "shard": list(search.scope.shard),
        "complete": complete,
        "plans": len(tried),
        "plans_available": search.available,
        "controls": len(search.trials) - len(tried),
        "inconclusive": outcomes["inconclusive"],
        "errors": outcomes["error"],
        **{name: [it.as_json(accepted) for it in findings if it.standing == name] for name in STANDINGS},
        "planned": [each.as_json() for each in search.planned],
        "trials": search.trials,
    }


def write_findings(folder: Path, search: Search, found: Json) -> None:
    for finding in search.findings.values():
        write_atomically(
            folder / finding.scenario_file, scenario_text(finding, search.workload, search.rehearsal)
        )
    write_atomically(folder / FINDINGS_FILE, json.dumps(found, indent=1) + "\n")


def write_timeline(folder: Path, search: Search) -> None:
    rows = []
    for finding in sorted(search.findings.values(), key=lambda each: each.id):
        best = finding.best
        claim = f"{best.violation['summary']}. Trigger: {best.plan}."
        claim += f" It needs {needs}." if (needs := best.violation.get("needs")) else ""
        claim = claim if best.confirmed else f"Unconfirmed: {claim}"
        if not best.dismissed:
            rows.append(best.result.replace(scenario=finding.id, claim=claim))
    write_reports(folder, rows or [search.rehearsal["result"].replace(scenario=search.workload, evidence="")])


def summary(folder: Path, found: Json) -> Iterator[str]:
    subject = TestedSubject.from_json(found["subject"])
    yield f"{found['workload']} with {subject} on Kubernetes {found['kubernetes']}"
    for group in ("findings", "unconfirmed"):
        for each in found[group]:
            yield from _finding(folder, each, "new" if group == "findings" else "unconfirmed")
    for message, times in Counter(
        each["message"] for each in found["trials"] if each["outcome"] == "error"
    ).items():
        yield f"\nerror in {counted(times, 'run')}: {message}"
    dismissed = f"{len(found['dismissed'])} dismissed, " if found.get("dismissed") else ""
    controls = f" and {counted(found['controls'], 'control run')}" if found["controls"] else ""
    yield (
        f"\n{'' if found['complete'] else 'Interrupted after '}{counted(found['plans'], 'plan')}{controls}: "
        f"{counted(len(found['findings']), 'finding')}, {len(found['unconfirmed'])} unconfirmed, "
        f"{dismissed}{found['inconclusive']} inconclusive, {counted(found['errors'], 'error')}"
    )
    yield f"Findings and evidence: {folder}"


def _finding(folder: Path, finding: Json, standing: str) -> Iterator[str]:
    yield f"\n{finding['id']} ({'accepted' if finding['accepted'] else standing})"
    yield f"  {finding['oracle']}: {finding['summary']}"
    others = finding["other_faults"]
    yield f"  when {finding['trigger']}" + (f" (and {counted(len(others), 'other plan')})" if others else "")
    shown, runs = finding.get("shown", 1 + finding["replays"]), finding.get("runs", 1 + REPLAYS)
    if finding["oracle"] == "undecided":
        yield "  to wait for its retry, give --retry-seconds, or make it retry sooner"
    elif shown < runs:
        fixed = finding["replays"] == REPLAYS
        yield f"  it showed in {shown} of {runs} runs" + (", and in each with that slowdown" if fixed else "")
    yield from [f"  in a real cluster it needs {finding['needs']}"] if finding.get("needs") else []
    yield f"  {folder / finding['scenario']}"
