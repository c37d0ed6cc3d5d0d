"""`lastrites list`: the scenarios, without starting or downloading anything."""

import argparse
import json

from lastrites.kube.kinds import Json
from lastrites.matrix.catalogue import collect
from lastrites.matrix.catalogue_page import catalogue_page
from lastrites.results.grid import affected_by_source
from lastrites.results.result import Bug


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "lastrites list", description="List the scenarios. -k and -m select as in pytest."
    )
    option = parser.add_mutually_exclusive_group().add_argument
    option("--json", action="store_true", help="print a JSON list")
    option("--markdown", action="store_true", help="print the catalogue of known bugs")
    options, selection = parser.parse_known_args(args)
    listed = collect(["--all", *selection])
    if options.markdown:
        print(catalogue_page(listed))
        return 0
    scenarios: list[Json] = [
        each.as_json() | {"subject": each.subject.name, "extended": each.extended, "needs": each.needs}
        for each in (one.scenario for one in listed)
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
        marks = "".join(f" ({mark})" for mark in ("slow", "extended") if each[mark])
        print(f"  {each['scenario']}{marks}\n      {each['claim']}")
        if each["needs"]:
            print(f"      needs {', '.join(each['needs'])}")
        if each["bug"]:
            print(f"      {_describe(Bug.from_json(each['bug']))}")
    return 0


def _describe(bug: Bug) -> str:
    seen = f"seen on {', '.join(bug.seen)}" if bug.seen else "not seen on any release"
    disputed = " (disputed)" if bug.disputed else ""
    return f"known bug{disputed} {bug.url}: affects {affected_by_source(bug)} by its source; {seen}"
