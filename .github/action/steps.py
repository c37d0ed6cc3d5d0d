"""The logic of action.yml. Its inputs come as JSON in $INPUTS, so that no shell ever reads them."""

import hashlib
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMANDS = ("run", "check", "matrix", "explore", "pytest")
_NO_OPTIONS = ("command", "args", "working-directory", "artifact")  # each other input is one, a value a line

# These decide what is downloaded and built.
_PINS = ("matrix.toml", "subjects/**/*.py", "fakes/**/*.go", "lastrites/environment/embedded/programs.py")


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


def contents(inputs: dict[str, str]) -> None:
    """Print the key to save the cache under, unless it has nothing new.

    GitHub never replaces a cache. So the key names the finished entries, and a run whose build failed
    does not take the key of a later one that finishes it.
    """
    from lastrites.host import cache  # `plan` runs where lastrites is not installed

    names = [str(each.relative_to(cache.home())) for each in cache.entries()]
    key = f"{os.environ['PRIMARY_KEY']}-{hashlib.sha256(repr(names).encode()).hexdigest()[:12]}"
    if names and key != os.environ["MATCHED_KEY"]:
        print(f"key={key}")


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
        for name in inputs
        if name not in _NO_OPTIONS
        for line in inputs[name].splitlines()
        if line.strip()
    ]
    return [*([] if command == "pytest" else ["lastrites"]), command, *options, *extra]


if __name__ == "__main__":
    {"plan": plan, "run": run, "contents": contents}[sys.argv[1]](json.loads(os.environ["INPUTS"]))
