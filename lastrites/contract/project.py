"""A pytest project that declares an operator: for `--write-tests`, and for the explorer's findings."""

import base64
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lastrites.deploy.description.reconciled import Reconciled
from lastrites.deploy.description.schema import SETTINGS, STANDARD_INPUT
from lastrites.deploy.go_module import GoModule
from lastrites.errors import BadInput
from lastrites.history.redaction import MASK, Redactor
from lastrites.host.files import write_atomically, write_private
from lastrites.kube import scalars
from lastrites.kube.kinds import SECRET, Json

PIPED_MANIFESTS = "manifests.yaml"

_MASKED = f"# Credentials are {MASK}, here and in {PIPED_MANIFESTS}. Put in those that the operator needs.\n"


@dataclass(frozen=True)
class Project:
    name: str
    folder: Path  # where the paths start
    arguments: Mapping[str, Any]  # of `declare_subject`
    piped: Sequence[Json] = ()  # what `-` stands for among the manifests

    def write(self, target: Path) -> list[Path]:
        """It names its folder by a relative path, so that both can be committed."""
        files = self._files(target, os.path.relpath(self.folder, target.resolve()))
        if taken := [str(each) for each in files if each.exists()]:
            raise BadInput(f"will not write over {', '.join(taken)}: give another folder")
        _write(files)
        return list(files)

    def write_among_results(self, target: Path) -> None:
        """Results are uploaded and shared, so this one has no credentials."""
        masked = self.without_credentials()
        if not target.exists():
            _write(masked._files(target, str(self.folder), _MASKED if masked != self else ""))

    def without_credentials(self) -> "Project":
        redactor, said = Redactor(), self.arguments
        for each in self.piped:
            redactor.learn(each)
        commands = [*said.get("command", {}).values(), *said.get("fake", ()), said.get("inventory", "")]
        for each in (*commands, said.get("flags", "")):
            words = shlex.split(each) if isinstance(each, str) else each if isinstance(each, tuple) else ()
            redactor.learn_command(words, {})
        redactor.learn_command([], said.get("env", {}))

        def masked(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: masked(each) for key, each in value.items()}
            if isinstance(value, tuple):
                return tuple(map(masked, value))
            return redactor.text(value) if isinstance(value, str) else value

        # A path or a name is no credential, even where a Secret has the same word.
        texts = said.keys() & {"command", "flags", "env", "fake", "inventory", "set", "chart"}
        arguments = dict(said) | {name: masked(said[name]) for name in texts}
        if "set" in said:
            arguments["set"] = tuple(map(redactor.assignments, arguments["set"]))
        return Project(self.name, self.folder, arguments, list(map(_without_credentials, self.piped)))

    def _files(self, target: Path, folder: str, remark: str = "") -> dict[Path, str]:
        arguments = {"folder": folder, **self.arguments}
        if self.piped:
            piped = os.path.relpath(target / PIPED_MANIFESTS, self.folder)
            arguments["manifests"] = tuple(
                piped if it == STANDARD_INPUT else it for it in arguments["manifests"]
            )
        order = ["folder", "config", *SETTINGS]
        lines = "".join(
            f"    {key}={_source(arguments[key])},\n" for key in sorted(arguments, key=order.index)
        )
        return {
            target / "pytest.ini": "# Makes this folder the root of its own test run.\n[pytest]\n",
            target / "conftest.py": f'{remark}import lastrites\n\npytest_plugins = ["lastrites.plugin"]\n\n'
            f"{self.name.replace('-', '_')} = lastrites.declare_subject(\n    {self.name!r},\n{lines})\n",
            target / "test_deletion.py": "from lastrites import DeletionContract\n\n\n"
            f"class TestDeletion(DeletionContract):\n    subject = {self.name!r}\n",
        } | (
            {target / PIPED_MANIFESTS: yaml.dump_all(map(dict, self.piped), Dumper=_Dumper)}
            if self.piped
            else {}
        )


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """PyYAML would leave `y` and `1e3` bare, which are no text to Kubernetes."""
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, None if scalars.plain(text) == text else '"'
        )


_Dumper.add_representer(str, _Dumper.represent_text)


def _write(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        (write_private if path.name == PIPED_MANIFESTS else write_atomically)(path, text)


def _source(value: object) -> str:
    match value:
        case GoModule():
            return f"lastrites.GoModule(package={value.package!r})"
        case Reconciled():
            return repr(value.text)
        case {"": only} | (only,):
            return _source(only)
        case dict():
            return "{" + ", ".join(f"{key!r}: {_source(each)}" for key, each in value.items()) + "}"
        case tuple():
            return repr(list(value))
    return repr(value)


def _without_credentials(manifest: Json) -> Json:
    """It can still be installed: a Secret keeps its keys, and nothing is masked for resembling its values."""
    redactor = Redactor()
    redactor.learn(manifest)
    if manifest["kind"] != SECRET.name:
        return redactor.object(manifest)
    masks = {"data": base64.b64encode(MASK.encode()).decode(), "stringData": MASK}
    masked = {name: dict.fromkeys(manifest[name], mask) for name, mask in masks.items() if manifest.get(name)}
    names = {key: each for key, each in manifest["metadata"].items() if key != "annotations"}
    return manifest | masked | {"metadata": redactor.object(manifest)["metadata"] | names}
