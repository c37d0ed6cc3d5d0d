"""The options that name an operator, for `check` and `explore`. A kubebuilder project needs none."""

import argparse
import re
import sys
from pathlib import Path

from lastrites.contract.project import Project
from lastrites.deploy.go_module import GoModule
from lastrites.deploy.sources import yaml_files
from lastrites.errors import BadInput
from lastrites.host import progress
from lastrites.kube.manifests import read_manifests
from lastrites.text import printable

# Where kubebuilder and the Operator SDK put things.
_MANIFESTS, _SAMPLES, _MAIN_FOLDERS = "config/default", "config/samples", ("cmd", ".", "cmd/manager")


def add_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("the operator").add_argument
    option(
        "--manifests",
        action="append",
        default=[],
        metavar="PATH",
        help=f"a file, a folder, a kustomization, or - for standard input (default: {_MANIFESTS})",
    )
    option(
        "--sample",
        metavar="FILE",
        help=f"the object to delete, and what it needs (default: each in {_SAMPLES})",
    )
    option("--kind", help="the sample is the file's last object of this kind (default: its last object)")
    option(
        "--run",
        action="append",
        default=[],
        metavar="[DEPLOYMENT=]COMMAND",
        help="takes the place of the image's entry point; repeatable (default: build the Go manager)",
    )
    option(
        "--open-port",
        action="append",
        default=[],
        type=_port,
        metavar="PORT",
        help="let the operator reach this local port, for a fake of your own; repeatable",
    )
    option("--open-network", action="store_true", help="let it reach the whole network, your real clouds too")


def names_an_operator(options: argparse.Namespace) -> bool:
    return bool(options.manifests or options.sample or options.kind or options.run)


def project_of(options: argparse.Namespace) -> Project:
    """Says what it chose by itself."""
    manifests = options.manifests or [_usual(_MANIFESTS, "--manifests")]
    samples = [options.sample] if options.sample else _usual_samples(options.kind)
    commands = _commands(options.run) or {"": _usual_manager()}
    chosen = [f"the manifests in {_MANIFESTS}"] if not options.manifests else []
    chosen += [f"the sample {each}" for each in samples if not options.sample]
    chosen += [
        f"the manager built from {each.package}" for each in commands.values() if isinstance(each, GoModule)
    ]
    if chosen:
        progress.say(printable(f"using {', '.join(chosen)}"))
    piped = sys.stdin.buffer.read() if "-" in manifests else None
    return Project(
        Path.cwd(),
        manifests,
        samples,
        options.kind,
        commands,
        options.open_network or options.open_port,
        piped,
    )


def _usual(path: str, option: str) -> str:
    if not Path(path).is_dir():
        raise BadInput(f"there is no {path} here, as in a kubebuilder or Operator SDK project: give {option}")
    return path


def _usual_samples(kind: str | None) -> list[str]:
    files = yaml_files(Path(_usual(_SAMPLES, "--sample")))
    kinds = {str(file): [each["kind"] for each in read_manifests(file)] for file in files}
    chosen = [
        file for file, its in kinds.items() if its and (not kind or kind.lower() in map(str.lower, its))
    ]
    if not chosen:
        known = ", ".join(sorted({each for its in kinds.values() for each in its}))
        remedy = f"Choose one of: {known}" if known else "Give --sample"
        raise BadInput(f"{_SAMPLES} has no {f'object of the kind {kind}' if kind else 'sample'}. {remedy}")
    return chosen[-1:] if kind else chosen


def _usual_manager() -> GoModule:
    for folder in _MAIN_FOLDERS if Path("go.mod").exists() else ():
        if Path(folder, "main.go").exists():
            return GoModule(package=f"./{folder}".removesuffix("/."))
    raise BadInput("there is no Go manager here to build: give the operator's command with --run")


def _commands(given: list[str]) -> dict[str, str | GoModule]:
    commands: dict[str, str | GoModule] = {}
    for each in given:
        found = re.fullmatch(r"([a-z0-9][a-z0-9.-]*)=(.*)", each, re.DOTALL)
        deployment, command = found.groups() if found else ("", each)
        if deployment in commands or (len(given) > 1 and not deployment):
            raise BadInput(
                "with several --run, each must name a Deployment of its own: --run DEPLOYMENT=COMMAND"
            )
        commands[deployment] = command
    return commands


def _port(text: str) -> int:
    if not text.isdecimal() or not 1024 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f"takes a port from 1024 to 65535, not {text!r}")
    return int(text)
