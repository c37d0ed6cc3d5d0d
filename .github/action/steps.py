"""The logic of action.yml. Its inputs come as JSON in $INPUTS, so that no shell ever reads them."""

import hashlib
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMANDS = ("run", "matrix", "explore", "pytest")

# These decide what is downloaded and built.
_PINS = ("matrix.toml", "subjects/*/build.py", "fakes/cloud/provider/*.go", "lastrites/backends/embedded.py")


def plan(inputs: dict[str, str]) -> None:
    """Print the step's outputs."""
    digest = hashlib.sha256(repr(arguments(inputs)).encode())
    for file in sorted(file for pattern in _PINS for file in ROOT.glob(pattern)):
        digest.update(file.read_bytes())
    print(f"key={digest.hexdigest()[:20]}")
    print(f"results={tempfile.mkdtemp(prefix='lastrites-results-', dir=os.environ['RUNNER_TEMP'])}")


def run(inputs: dict[str, str]) -> None:
    program, *args = arguments(inputs)
    path = Path(sys.executable).with_name(program)
    os.execv(path, [str(path), *args, f"--results={os.environ['RESULTS']}"])


def arguments(inputs: dict[str, str]) -> list[str]:
    command = inputs["command"].strip()
    if command not in COMMANDS:
        sys.exit(f"lastrites: the input `command` is one of {', '.join(COMMANDS)}, not {command!r}")
    try:
        extra = shlex.split(inputs["args"])
    except ValueError as error:
        sys.exit(f"lastrites: the input `args` cannot be split into words: {error}")
    options = [
        f"--{name}={line.strip()}"
        for name in ("backend", "kubernetes", "subject")
        for line in inputs[name].splitlines()
        if line.strip()
    ]
    return [*([] if command == "pytest" else ["lastrites"]), command, *options, *extra]


if __name__ == "__main__":
    {"plan": plan, "run": run}[sys.argv[1]](json.loads(os.environ["INPUTS"]))
