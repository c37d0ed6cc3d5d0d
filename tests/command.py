"""Runs the `lastrites` command as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LASTRITES = str(Path(sys.executable).with_name("lastrites"))


@dataclass
class Ran:
    code: int
    output: str
    folder: Path

    @property
    def rows(self):
        found = json.loads((self.folder / "results" / "results.json").read_text())
        return {row["scenario"]: row for row in found["results"]}

    @property
    def verdicts(self):
        return {scenario: row["verdict"] for scenario, row in self.rows.items()}


def child_env(**extra):
    """Ours, less what tells a child that it is a pytest worker."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")} | extra


def execute(folder, *command, **env):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=child_env(**env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    print(done.stdout)  # pytest shows it if the test fails
    return Ran(done.returncode, done.stdout, Path(folder))


def lastrites(folder, *args, **env):
    return execute(folder, LASTRITES, *args, **env)


def pytest_in(folder, *args, **env):
    return execute(folder, sys.executable, "-m", "pytest", *args, **env)


def executable(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
