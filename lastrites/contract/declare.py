"""From what a user said about an operator, wherever they said it, to the fixture that starts it."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lastrites.contract.operator import Operator
from lastrites.deploy.declaration import Declaration
from lastrites.deploy.description.defaults import usual_values
from lastrites.deploy.description.file import ConfigFile, read_config
from lastrites.deploy.description.schema import SETTINGS, Description
from lastrites.deploy.registry import register
from lastrites.errors import BadInput
from lastrites.options import SHARED_OPTIONS
from lastrites.scenario.cluster import Cluster
from lastrites.text import nearest

RESERVED = ("kubernetes", "cluster", "step", "scenario", "request", "under_test", "sample_file")


def declare_subject(
    name: str, *, folder: str | Path = ".", config: str | Path | None = None, **arguments: object
) -> Any:
    """Make the fixture that starts a controller, and assign it to a variable in conftest.py.

    The fixture is called `name`, with `_` for `-`, and gives an `Operator`. Paths are relative to the
    calling file. The other arguments are the options of `lastrites check`: see docs/configuration.md.
    """
    __tracebackhide__ = True
    caller = sys._getframe(1)
    home = Path(os.path.normpath(Path(caller.f_code.co_filename).absolute().parent / folder))
    said = _read_arguments({"name": name} | arguments)
    description = describe(said, home, read_file(home / config) if config else None)
    if config or "command" not in said:  # a command alone is a plain process, with nothing to install
        description = replace(description, **usual_values(description))
    if not description.sample:
        raise BadInput("declare_subject needs a sample")
    declaration = Declaration(description, release_before(description), in_a_pytest_project=True)
    return fixture_for(declaration, caller.f_globals)


def read_file(path: Path) -> ConfigFile:
    path = Path(os.path.normpath(path))
    return read_config(path, {each.name.removeprefix("--"): each.as_arguments for each in SHARED_OPTIONS})


def describe(said: Mapping[str, Any], here: Path, config: ConfigFile | None) -> Description:
    """What was said here counts above the file."""
    description = Description(folder=here)
    if config:
        description = Description(folder=config.path.parent).overlaid(config.said, config.path.parent)
    description = description.overlaid(said, here)
    for name in ("values", "set", "chart_version"):
        if getattr(description, name) and not description.chart:
            raise BadInput(f"--{SETTINGS[name].key} is for a chart: give one with --chart")
    return description


def release_before(description: Description) -> Description | None:
    if not description.upgrade_from:
        return None
    file = read_file(description.folder / description.upgrade_from)
    before = replace(description, changed_sample="", unready_sample="").overlaid(file.said, file.path.parent)
    if not file.said:
        raise BadInput(
            f'{file.path} says nothing of the release before. Give what differs, like run = "bin/old"'
        )
    return replace(before, name=description.name, upgrade_from="")


def fixture_for(declaration: Declaration, module: dict[str, Any]) -> Any:
    """`module` has the globals of the module that will hold it."""
    __tracebackhide__ = True
    name = declaration.description.name
    if name.replace("-", "_") in RESERVED:
        raise BadInput(f"{name!r} cannot name a subject: use none of {', '.join(RESERVED)}")

    def start(cluster: Cluster) -> Operator:
        """A controller declared with lastrites.declare_subject, started afresh for this scenario."""
        if not declaration.in_a_pytest_project and (others := declaration.kinds_left_out(cluster.run.build)):
            options = " ".join(f"--kind {each}" for each in (*others, cluster.run.build.samples[-1]["kind"]))
            cluster.run.remarks.untested.append(
                f"the deletion of {', '.join(others)}. To judge each kind in the file, give {options}"
            )
        return Operator(cluster)

    return register(declaration.subject(), name.replace("-", "_"), start, module)


def _read_arguments(arguments: dict[str, object]) -> dict[str, Any]:
    __tracebackhide__ = True
    if arguments.get("open_ports") is True:
        arguments |= {"open_ports": None, "open_network": True}
    if isinstance(env := arguments.get("env"), Mapping):
        arguments["env"] = {name: str(value) for name, value in env.items()}
    command = arguments.get("command")
    if command is not None and not isinstance(command, Mapping):  # here, a list is one command's words
        arguments["command"] = {"": command}
    names = {setting.key.replace("-", "_"): name for name, setting in SETTINGS.items()}
    names |= {name: name for name in SETTINGS}
    said: dict[str, Any] = {}
    for name, value in arguments.items():
        if name not in names:
            raise BadInput(f"declare_subject has no argument {name!r}.{nearest(name, names)}")
        try:
            said |= {} if value is None else {names[name]: SETTINGS[names[name]].read(value)}
        except ValueError as error:
            raise BadInput(f"declare_subject: {name} {error}") from None
    return said
