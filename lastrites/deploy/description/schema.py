"""All that a user can say about an operator, once.

A field is an option of `check` and `explore`, a key of lastrites.toml and an argument of `declare_subject`.
"""
# ruff: noqa: RUF009

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from lastrites.deploy.description import forms
from lastrites.deploy.description.forms import Command, Words
from lastrites.deploy.description.reconciled import read_reconciled
from lastrites.history.conditions import Condition
from lastrites.subject import Accepted

STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Setting:
    read: Callable[[Any], object]
    metavar: str  # none for a flag
    help: str  # none for what the command line cannot say
    key: str = ""  # in a file and after `--`; by default the field's name, with dashes
    repeatable: bool = False
    adds: bool = False  # to what the file has, where others replace it
    path: Literal["always", "if it exists", "never"] = "never"


def _one(default: Any, read: Callable[[Any], object], metavar: str, help: str, **more: Any) -> Any:
    return field(default=default, metadata={Setting: Setting(read, metavar, help, **more)})


def _many(empty: type, read: Callable[[Any], object], metavar: str, help: str, **more: Any) -> Any:
    setting = Setting(read, metavar, help, repeatable=True, **more)
    return field(default_factory=empty, metadata={Setting: setting})


def _paths(metavar: str, help: str) -> Any:
    return _many(tuple, forms.texts, metavar, help, path="always")


def _file(help: str) -> Any:
    return _one("", forms.text, "FILE", help, path="always")


_NAME = forms.matching(r"[A-Za-z][\w-]*", "letters, digits and -")
_NAMESPACE = forms.matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a namespace's name")


@dataclass(frozen=True, kw_only=True)
class Description:
    name: str = _one("", _NAME, "NAME", "what results call the operator (default: after its Deployment)")
    folder: Path = _one(Path(), forms.text, "DIR", "where its commands run and its paths start")

    # What installs it.
    manifests: Sequence[str] = _paths(
        "PATH", "a file, a folder, a kustomization, or - for standard input (default: config/default)"
    )
    chart: str = _one("", forms.text, "REF", "a Helm chart, as `helm install` takes it", path="if it exists")
    chart_version: str = _one(
        "", forms.version, "VERSION", "of a chart in a repository (default: its newest)"
    )
    values: Sequence[str] = _many(
        tuple, forms.texts, "FILE", "values for the chart", adds=True, path="if it exists"
    )
    set: Sequence[str] = _many(tuple, forms.assignments, "K=V", "one value for the chart", adds=True)
    namespace: str = _one("", _NAMESPACE, "NAME", "where it is installed, if that is left open")
    crds: Sequence[str] = _paths("PATH", "CustomResourceDefinitions; alone, the command is a plain process")

    # What runs.
    command: Mapping[str, Command] = _many(
        dict,
        forms.commands,
        "[DEPLOYMENT=]COMMAND",
        "runs instead of the image's entry point (default: a Go project's manager, or else the images)",
        key="run",
    )
    image: Mapping[str, str] = _many(
        dict,
        forms.table,
        "OLD=NEW",
        "run another image, archive or OCI folder",
        adds=True,
        path="if it exists",
    )
    flags: Words = _one((), forms.words, "WORDS", "follow the command, and are recorded in the results")
    env: Mapping[str, str] = _many(dict, forms.table, "NAME=VALUE", "set a variable for it", adds=True)

    # What is deleted.
    sample: Sequence[str] = _paths(
        "FILE", "the object to delete, after what it needs; or a folder of such (default: config/samples)"
    )
    kind: Sequence[str] = _many(
        tuple, forms.texts, "KIND", "the sample is the file's last object of this kind (default: of any)"
    )
    changed_sample: str = _file("a second spec for the sample")
    unready_sample: str = _file("a sample that is accepted but can never become ready")
    upgrade_from: str = _file("the release before: a TOML file with the keys that differ")
    keeps: Sequence[str] = _many(
        tuple, forms.texts, "KIND", "this kind outlives the sample on purpose; or `outside`"
    )
    accept: Sequence[Accepted] = _many(tuple, forms.accepted, "", "", adds=True)

    # What it can reach.
    open_ports: Sequence[int] = _many(
        tuple, forms.ports, "PORT", "let it reach this port on loopback, for a fake", key="open-port"
    )
    outside: Mapping[str, int] = _many(
        dict, forms.ports_by_host, "HOST=PORT", "its calls to HOST reach this port on loopback", adds=True
    )
    fake: Sequence[str] = _many(tuple, forms.texts, "COMMAND", "a fake that lastrites starts and stops")
    inventory: str = _one("", forms.text, "COMMAND", "prints a line for each thing that exists outside")
    pass_env: Sequence[str] = _many(tuple, forms.variable_names, "NAME", "let it have this variable of yours")
    mount: Sequence[str] = _paths("PATH", "let it read this file or folder of yours")
    open_network: bool = _one(False, forms.flag, "", "let it reach the whole network, your real clouds too")
    no_sandbox: bool = _one(False, forms.flag, "", "run it as a plain process, with your files and network")

    # How it behaves.
    full_cluster: bool | None = _one(
        None, forms.flag, "", "whether it needs a cluster in which Pods run (default: unless only --crds)"
    )
    ready: str | Callable[[], object] | None = _one(
        None, forms.text_or_function, "TEXT", "what it logs when it is ready (default: it watches the kind)"
    )
    reconciled: Callable[[Any], Condition] | None = _one(
        None, read_reconciled, "TEST", "it has finished with a sample: condition=Ready, or status.phase=Up"
    )
    quiet_seconds: float = _one(0.5, forms.seconds, "N", "no write for this long means that it has settled")
    retry_seconds: float = _one(2, forms.seconds, "N", "how long it waits before it tries again")
    timeout_seconds: float = _one(20, forms.seconds, "N", "how long it may take to reconcile or to delete")

    @property
    def is_installed_as_it_ships(self) -> bool:
        return bool(self.manifests or self.chart)

    def overlaid(self, said: Mapping[str, Any], written_in: Path) -> "Description":
        """With these values, which have been read, on top. Their paths start where they were written."""
        origin = Path(os.path.normpath(written_in / Path(said.get("folder", ".")).expanduser()))
        folder = origin if said.keys() & {"folder", "command"} else self.folder
        changes: dict[str, Any] = {}
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            if "folder" not in said:  # which says that the same layout is found there
                value = _moved(value, setting, self.folder, folder)
            if name in said:
                new = _moved(said[name], setting, origin, folder)
                value = new if not setting.adds else value | new if isinstance(new, dict) else value + new
            changes[name] = value
        changes["folder"] = folder
        return replace(self, **changes)


SETTINGS: dict[str, Setting] = {
    each.name: replace(setting, key=setting.key or each.name.replace("_", "-"))
    for each in fields(Description)
    for setting in each.metadata.values()
}


def _moved(value: Any, setting: Setting, old: Path, new: Path) -> Any:
    """The same paths, seen from another folder."""
    if setting.path == "never" or not value or value == STANDARD_INPUT:
        return value
    if isinstance(value, dict):
        return {key: _moved(each, setting, old, new) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_moved(each, setting, old, new) for each in value)
    path = os.path.expanduser(value)  # noqa: PTH111
    if old == new or Path(path).is_absolute() or (setting.path != "always" and not (old / path).exists()):
        return path
    return os.path.relpath(old / path, new)
