"""The operator that `check` and `explore` are given, by options and lastrites.toml, and its way to pytest."""

import argparse
import hashlib
import os
import pickle
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lastrites import DeletionContract, bundle
from lastrites.contract.declare import RESERVED, describe, read_file, release_before
from lastrites.contract.project import Project
from lastrites.deploy import sources
from lastrites.deploy.chart import Chart
from lastrites.deploy.declaration import Declaration, manifests_path
from lastrites.deploy.declared_programs import workloads_in
from lastrites.deploy.description.defaults import usual_name, usual_values
from lastrites.deploy.description.file import CONFIG_FILE, ConfigFile
from lastrites.deploy.description.schema import SETTINGS, STANDARD_INPUT, Description
from lastrites.errors import BadInput
from lastrites.host import progress
from lastrites.host.files import write_private
from lastrites.host.workspace import Workspace
from lastrites.kube.manifests import Manifest, read_standard_input
from lastrites.names import OPERATOR_FILE
from lastrites.results.acceptance import check_of
from lastrites.text import nearest, printable


@dataclass(frozen=True)
class GivenOperator:
    declaration: Declaration
    project: Project  # the same, for those who want it as source

    @property
    def fingerprint(self) -> str:
        """It is shown, so nothing secret goes into it."""
        return hashlib.sha256(repr(self.project.without_credentials()).encode()).hexdigest()[:8]

    @contextmanager
    def handed_to_pytest(self) -> Iterator[list[str]]:
        """pytest's arguments. Its workers are other processes, so the value waits in a private file."""
        with closing(Workspace()) as workspace:
            file = write_private(workspace.path / OPERATOR_FILE, pickle.dumps(self.declaration))
            plugins = ["-pno:cacheprovider", "-plastrites.plugin.given_operator"]
            yield [*bundle.rooted_at(workspace.path), *plugins, str(file)]


def add_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("the operator").add_argument
    option(
        "--config", metavar="FILE", help=f"options as TOML, under those given here (default: {CONFIG_FILE})"
    )
    for name, setting in SETTINGS.items():
        default = getattr(Description, name, None)
        how: dict[str, Any] = {"metavar": setting.metavar}
        if not setting.metavar:
            how = {"action": argparse.BooleanOptionalAction if default is None else "store_true"}
        elif setting.path == "always" and setting.repeatable:
            how |= {"action": "extend", "nargs": "+"}  # as a shell expands *.yaml
        elif setting.repeatable:
            how |= {"action": "append"}
        more = (
            "; repeatable"
            if setting.repeatable
            else f" (default: {default})"
            if name.endswith("seconds")
            else ""
        )
        if setting.help:
            option(f"--{setting.key}", dest=name, default=None, help=setting.help + more, **how)


def with_file_options(parser: argparse.ArgumentParser, args: list[str]) -> list[str]:
    """With the file's options for the run, such as `kubernetes`, unless the command line has them."""
    config = _config(parser.parse_known_args(args)[0])
    given = {each.partition("=")[0].removeprefix("--") for each in args}
    from_file = (
        [make(config.path.parent) for key, make in config.others.items() if key not in given]
        if config
        else []
    )
    return [*(word for words in from_file for word in words), *args]


def names_an_operator(options: argparse.Namespace) -> bool:
    """The explorer takes a changed sample for a declared subject too."""
    return bool(options.config or _said(options).keys() - {"changed_sample"})


def given_by(options: argparse.Namespace) -> GivenOperator:
    """Says what it chose by itself."""
    said, here, config = _said(options), _here(options), _config(options)
    said.pop("folder", None)
    description = describe(said, here, config)
    _refuse_unknown_checks(description, config)
    usual = usual_values(description)
    description = replace(description, **usual)
    paths = {name: manifests_path(description.folder, name) for name in description.manifests}
    read = {path: _read(path) for path in paths.values()}
    name = description.name or _name(description, [each for its in read.values() for each in its])
    description = replace(description, name=name)
    declaration = Declaration(description, release_before(description), read)
    _tell_choices(declaration, usual, config if not options.config else None)
    arguments = said | ({"config": os.path.relpath(config.path, here)} if config else usual)
    arguments.pop("name", None)
    piped = {name: read[path] for name, path in paths.items() if name == STANDARD_INPUT or path.is_fifo()}
    if piped:
        files = (os.path.relpath(path, here) for name, path in paths.items() if name not in piped)
        arguments["manifests"] = (*files, STANDARD_INPUT)
    return GivenOperator(
        declaration, Project(name, here, arguments, [it for its in piped.values() for it in its])
    )


def _said(options: argparse.Namespace) -> dict[str, Any]:
    said = {}
    for name, setting in SETTINGS.items():
        if (value := getattr(options, name, None)) is not None:
            try:
                said[name] = setting.read(value)
            except ValueError as error:
                raise BadInput(f"--{setting.key} {error}") from None
    return said


def _here(options: argparse.Namespace) -> Path:
    here = Path(os.path.normpath(Path(options.folder or ".").expanduser().absolute()))
    if not here.is_dir():
        raise BadInput(f"--folder {options.folder}: there is no such folder")
    return here


def _config(options: argparse.Namespace) -> ConfigFile | None:
    path = _here(options) / Path(options.config or CONFIG_FILE).expanduser()
    return read_file(path) if options.config or path.exists() else None


def _refuse_unknown_checks(description: Description, config: ConfigFile | None) -> None:
    known = [name.removeprefix("test_") for name in dir(DeletionContract) if name.startswith("test_")]
    for number, entry in enumerate(description.accept):
        for name in map(check_of, entry.check):
            if config and name not in known:
                where = config.position("accept", number, "check")
                raise BadInput(f"{where}: there is no check {name!r}.{nearest(name, known)}")


def _read(path: Path) -> list[Manifest]:
    if path == Path(STANDARD_INPUT):
        return sources.installable(read_standard_input())
    return sources.read_install(path)


def _name(description: Description, manifests: list[Manifest]) -> str:
    workloads = list(workloads_in(manifests))
    running = [each for each in workloads if each in description.command] or workloads
    shortest = sorted(running, key=len)[:1]  # as cert-manager is, beside cert-manager-webhook
    chart = [Chart(description, description.folder).name()] if description.chart else []
    return usual_name([*chart, *shortest, description.folder.name], RESERVED)


def _tell_choices(declaration: Declaration, usual: dict[str, Any], config: ConfigFile | None) -> None:
    files = dict.fromkeys(os.path.relpath(each.path) for each in declaration.samples.values())
    chosen = [CONFIG_FILE] if config else []
    chosen += [f"the manifests in {each}" for each in usual.get("manifests", ())]
    chosen += [f"the sample{'s' * (len(files) > 1)} {', '.join(files)}"] if "sample" in usual else []
    chosen += [f"the manager built from {each.package}" for each in usual.get("command", {}).values()]
    if chosen:
        progress.say(printable(f"using {', '.join(chosen)}"))
