"""`lastrites list`: the scenarios, without starting or downloading anything."""

import argparse
import json

from lastrites.kube.kinds import Json
from lastrites.matrix.catalogue import WITH_SLOW, collect
from lastrites.results.known_bug import EVERY_VERSION


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "lastrites list", description="List the scenarios. -k and -m select as in pytest."
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    options, selection = parser.parse_known_args(args)
    scenarios: list[Json] = [
        each.scenario.as_json() | {"subject": each.scenario.subject.name}
        for each in collect([*WITH_SLOW, *selection])
    ]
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


def _describe(bug: Json) -> str:
    affects = "every version" if tuple(bug["affects"]) == EVERY_VERSION else " or ".join(bug["affects"])
    seen = f"seen on {', '.join(bug['seen'])}" if bug["seen"] else "not seen on any release"
    disputed = " (disputed)" if bug["disputed"] else ""
    return f"known bug{disputed} {bug['url']}: affects {affects} by its source; {seen}"
