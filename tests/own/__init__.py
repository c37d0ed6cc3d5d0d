"""A user's repository, with small controllers that are held to the deletion contract."""

import json
import sys
from pathlib import Path

from tests.command import pytest_in

EXAMPLE = Path(__file__).parents[2] / "examples" / "queue-operator"
STAND_IN = [sys.executable, str(Path(__file__).parent / "stand_in.py")]
SPECIMEN = [sys.executable, str(Path(__file__).parent / "specimens.py")]
CRD_TEXT = (Path(__file__).parent / "crd.yaml").read_text()
SAMPLE_TEXT = (EXAMPLE / "sample.yaml").read_text()
SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hunter2hunter2}}"


class Project:
    def __init__(self, folder):
        self.folder, self._selected = folder, []
        (folder / "crd.yaml").write_text(CRD_TEXT)
        (folder / "sample.yaml").write_text(f"{SECRET}\n---\n{SAMPLE_TEXT}")
        (folder / "conftest.py").write_text('import lastrites\npytest_plugins = ["lastrites.plugin"]\n')
        (folder / "test_it.py").write_text("from lastrites import *\n")

    def declare(self, name, checks, **arguments):
        usual = {"command": STAND_IN, "flags": [name], "crds": "crd.yaml", "sample": "sample.yaml"}
        arguments = usual | {"quiet_seconds": 0.3, "retry_seconds": 0.5, "timeout_seconds": 3} | arguments
        variable = name.replace("-", "_")
        self.add("conftest.py", f"{variable} = lastrites.declare_subject({name!r}, **{arguments!r})")
        self.add("test_it.py", f"class Test_{variable}(DeletionContract):\n    subject = {name!r}")
        self._selected += [f"test_it.py::Test_{variable}::test_{check}" for check in checks]

    def add(self, file, text):
        with (self.folder / file).open("a") as opened:
            print(text, file=opened)

    def run(self, *args):
        return pytest_in(self.folder, *self._selected, *args)

    def rows(self, *args):
        """Of one run, by subject and check."""
        self.run(*args)
        found = json.loads((self.folder / "results" / "results.json").read_text())["results"]
        return {(row["subject"]["name"], row["scenario"]): row | {"folder": self.folder} for row in found}


def said(row):
    return "\n".join([*row.get("found", []), *row.get("warnings", []), row.get("message", "")])
