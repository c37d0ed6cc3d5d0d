"""`lastrites check`: the deletion contract for any operator, from its install manifests."""

import argparse
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from lastrites.cli import operator
from lastrites.host.workspace import Workspace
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
    options, rest = parser.parse_known_args(args)
    project = operator.project_of(options)
    if target := options.write_tests:
        written = project.write(target.absolute(), movable=True)
        names, command = ", ".join(each.name for each in written), shlex.join(["pytest", str(target), *rest])
        print(printable(f"Wrote {names} in {target}. To run them: {command}"))
        return 0
    with closing(Workspace()) as workspace:
        project.write(workspace.path)
        return pytest.main([*project.pytest_args(workspace.path), *rest])
