"""The `lastrites` command. Each subcommand is a module here with a `main(args) -> int`."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from lastrites.errors import BadInput, LastritesError
from lastrites.host import garbage  # noqa: F401
from lastrites.text import printable

INTERRUPTED = 130  # as a shell reports Ctrl-C

COMMANDS = {
    "run": "run the scenarios; takes pytest's options too",
    "check": "test your own operator as it ships, from its install manifests",
    "list": "list the scenarios, with their subjects and known bugs",
    "matrix": "run the scenarios across versions",
    "report": "merge results, and compare them with a baseline",
    "bisect": "find the release at which a scenario's outcome changes",
    "why": "explain why an object is still terminating",
    "explore": "inject faults into an ordinary life cycle, to find new bugs",
    "doctor": "say what is present on this machine and what is missing",
    "clean": "remove the cache, and what a killed run left behind",
}


def main(argv: Sequence[str] | None = None) -> int:
    command, *args = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is: no locale may stop a command
    try:
        if command in ("-h", "--help", "help"):
            print(_usage())
            return 0
        if command == "--version":
            print("lastrites", import_module("importlib.metadata").version("lastrites"))
            return 0
        if command not in COMMANDS:
            raise BadInput(f"there is no command {command!r}\n\n{_usage()}")
        return int(import_module(f"lastrites.cli.{command}").main(args))
    except LastritesError as error:
        print(f"lastrites: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("lastrites: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _usage() -> str:
    lines = [f"  {name:<9}{purpose}" for name, purpose in COMMANDS.items()]
    return "\n".join(["usage: lastrites COMMAND [--help] ...", "", *lines])
