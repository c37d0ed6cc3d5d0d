"""`lastrites check`: the deletion contract for any operator, from its install manifests or its chart."""

import argparse
import difflib
import shlex
from pathlib import Path

import pytest

from lastrites.cli import operator
from lastrites.deploy.declaration import Declaration
from lastrites.deploy.description.schema import SETTINGS
from lastrites.host import progress
from lastrites.host.capacity import workers_that_fit
from lastrites.kube.kinds import CRD
from lastrites.text import printable

_LARGE_CRDS = 2**19  # characters, of all together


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
        code = pytest.main([*handed, *_side_by_side(given.declaration, rest), *rest])
    if code == pytest.ExitCode.USAGE_ERROR:  # pytest has refused what was left to it, and knows none of ours
        ours = [f"--{each.key}" for each in SETTINGS.values() if each.help]
        for given_option in (each.partition("=")[0] for each in rest):
            for meant in difflib.get_close_matches(given_option, ours, 1, cutoff=0.85):
                progress.say(printable(f"by {given_option}, did you mean {meant}?"))
    return code


def _side_by_side(declaration: Declaration, args: list[str]) -> list[str]:
    """Unless the user has chosen workers, a few checks or a pause, or the checks would have to take turns."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--backend", default="embedded")
    parser.add_argument("-n", "--numprocesses", "--dist", "-k", "-m", dest="chosen")
    parser.add_argument(
        "--hold", "--step", "--pdb", "--co", "--collect-only", dest="chosen", action="store_true"
    )
    options, said = parser.parse_known_args(args)[0], declaration.description
    take_turns = said.inventory or said.fake or said.open_network or said.no_sandbox
    workers = workers_that_fit(per_core=2, most=4 if _has_small_crds(declaration) else 3)
    if options.chosen or options.backend != "embedded" or take_turns or workers == 1:
        return []
    return [f"-n{workers}", "--dist=each", "-plastrites.plugin.claiming"]


def _has_small_crds(declaration: Declaration) -> bool:
    """Large ones double an API server's memory. A chart's are not known until a worker has rendered it."""
    manifests = (each for its in declaration.already_read.values() for each in its)
    size = sum(len(repr(each)) for each in manifests if each["kind"] == CRD.name)
    return size < _LARGE_CRDS and not (declaration.description.chart or declaration.description.crds)
