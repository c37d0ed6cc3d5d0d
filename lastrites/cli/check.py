"""`lastrites check`: the deletion contract for any operator, from its install manifests or its chart."""

import argparse
import shlex
from pathlib import Path

import pytest

from lastrites.cli import operator
from lastrites.text import printable


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "lastrites check",
        description="Test how an operator handles deletion, exactly as it ships. "
        "--kubernetes, -k, -n and the other options of `lastrites run` apply too.",
        allow_abbrev=False,
    )
    operator.add_options(parser)
    parser.add_argument(
        "--write-tests", type=Path, metavar="DIR", help="write a pytest project to extend, and run nothing"
    )
    options, rest = parser.parse_known_args(operator.with_file_options(parser, args))
    given = operator.given_by(options)
    if target := options.write_tests:
        written = given.project.write(target.absolute())
        names, command = ", ".join(each.name for each in written), shlex.join(["pytest", str(target), *rest])
        print(printable(f"Wrote {names} in {target}. To run them: {command}"))
        if given.project.without_credentials() != given.project:
            print("They hold credentials that you gave. Take those out before you commit them.")
        return 0
    with given.handed_to_pytest() as handed:
        return pytest.main([*handed, *rest])
