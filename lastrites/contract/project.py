"""The small pytest project that `lastrites check` runs, and that `--write-tests` leaves for its user."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lastrites.contract.declare import RESERVED
from lastrites.deploy.go_module import GoModule
from lastrites.errors import BadInput
from lastrites.host.files import write_atomically

PIPED_MANIFESTS = "manifests.yaml"


@dataclass(frozen=True)
class Project:
    """Paths are relative to `folder`, in which the commands start."""

    folder: Path
    manifests: Sequence[str]  # `-` stands for `piped`
    samples: Sequence[str]
    kind: str | None
    commands: Mapping[str, str | GoModule]
    open_ports: Sequence[int] | Literal[True]
    piped: bytes | None = None

    @property
    def name(self) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", self.folder.name.lower()).strip("-")
        return name if re.match("[a-z]", name) and name.replace("-", "_") not in RESERVED else "operator"

    def write(self, target: Path, *, movable: bool = False) -> list[Path]:
        """One that is `movable` names its folder by a relative path, so that both can be committed."""
        files = {
            target / "pytest.ini": "# Makes this folder the root of its own test run.\n[pytest]\n",
            target / "conftest.py": self._conftest(target, movable),
            target / "test_deletion.py": self._tests(),
        }
        written = [*files, *([] if self.piped is None else [target / PIPED_MANIFESTS])]
        if taken := [str(each) for each in written if each.exists()]:
            raise BadInput(f"will not write over {', '.join(taken)}: give another folder")
        for path, text in files.items():
            write_atomically(path, text)
        if self.piped is not None:
            (target / PIPED_MANIFESTS).write_bytes(self.piped)
        return written

    def _conftest(self, target: Path, movable: bool) -> str:
        piped = os.path.relpath(target / PIPED_MANIFESTS, self.folder)
        folder = os.path.relpath(self.folder, target.resolve()) if movable else str(self.folder)
        commands = {
            name: f"lastrites.GoModule(package={each.package!r})"
            if isinstance(each, GoModule)
            else repr(each)
            for name, each in self.commands.items()
        }
        by_name = ", ".join(f"{name!r}: {each}" for name, each in commands.items())
        arguments = [
            repr(self.name),
            f"folder={folder!r}",
            f"manifests={[piped if each == '-' else each for each in self.manifests]!r}",
            f"command={commands.get('') or f'{{{by_name}}}'}",
            f"sample={self.samples[0]!r}",
            *([f"kind={self.kind!r}"] if self.kind else []),
            *([f"open_ports={self.open_ports!r}"] if self.open_ports else []),
        ]
        lines = "".join(f"    {each},\n" for each in arguments)
        declaration = f"the_operator = lastrites.declare_subject(\n{lines})\n"
        return f'import lastrites\n\npytest_plugins = ["lastrites.plugin"]\n\n{declaration}'

    def _tests(self) -> str:
        imports, mark = "from lastrites import DeletionContract\n", ""
        if len(self.samples) > 1:
            imports, stems = f"import pytest\n\n{imports}", [Path(each).stem for each in self.samples]
            mark = f'@pytest.mark.parametrize("sample_file", {list(self.samples)!r}, ids={stems!r})\n'
        return f"{imports}\n\n{mark}class TestDeletion(DeletionContract):\n    subject = {self.name!r}\n"

    @staticmethod
    def pytest_args(target: Path) -> list[str]:
        """For one that was written to a temporary folder."""
        return [
            f"--config-file={target / 'pytest.ini'}",
            "-pno:cacheprovider",
            "-plastrites.plugin.short_ids",
            "--no-header",
            str(target),
        ]
