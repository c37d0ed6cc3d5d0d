"""`lastrites list`: the scenarios, without starting or downloading anything."""

import argparse
import contextlib
import io
import json

import pytest

from lastrites import bundle
from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.plugin.scenarios import scenario_of
from lastrites.results.known_bug import EVERY_VERSION


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "lastrites list", description="List the scenarios. -k and -m select as in pytest."
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    options, selection = parser.parse_known_args(args)
    scenarios = collect(["-m", "slow or not slow", *selection])
    if options.json:
        print(json.dumps(scenarios, indent=1))
        return 0
    heading = None
    for each in sorted(scenarios, key=lambda each: (each["subject"], not each["report"])):
        report = each["report"]
        title = (
            f"{each['subject']}: {report['title']}\n{report['url']}" if report else f"{each['subject']}: more"
        )
        if title != heading:
            print(("\n" if heading else "") + (heading := title))
        print(f"  {each['scenario']}{' (slow)' if each['slow'] else ''}\n      {each['claim']}")
        if each["bug"]:
            print(f"      {_describe(each['bug'])}")
    return 0


def collect(selection: list[str]) -> list[Json]:
    found: list[Json] = []

    class Collector:
        def pytest_collection_finish(self, session: pytest.Session) -> None:
            for item in session.items:
                if scenario := scenario_of(item):
                    found.append(scenario.as_json() | {"subject": scenario.subject.name})

    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        code = pytest.main(bundle.pytest_args(["--collect-only", "-qq", *selection]), [Collector()])
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise BadInput(said.getvalue().strip())
    return found


def _describe(bug: Json) -> str:
    affects = "every version" if tuple(bug["affects"]) == EVERY_VERSION else " or ".join(bug["affects"])
    seen = f"seen on {', '.join(bug['seen'])}" if bug["seen"] else "not seen on any release"
    disputed = " (disputed)" if bug["disputed"] else ""
    return f"known bug{disputed} {bug['url']}: affects {affects} by its source; {seen}"
