"""The options that `lastrites matrix` and `lastrites bisect` share."""

import argparse
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.results.rows import check_destination
from lastrites.settings import Settings


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--subject-flags", action="append", default=[], metavar="NAME=FLAGS", help="as for lastrites run")
    option("--backend", default="embedded", help="as for lastrites run")
    option("--results", metavar="DIR", default="results", help="where results go (default: results)")
    option("--fresh", action="store_true", help="run again what that folder already has verdicts for")


def settings_of(options: argparse.Namespace) -> Settings:
    flags: dict[str, tuple[str, ...]] = {}
    for name, text in pairs("--subject-flags", options.subject_flags):
        try:
            flags[name] = (*flags.get(name, ()), *shlex.split(text))
        except ValueError as error:
            raise BadInput(f"--subject-flags {name}: {error}") from None
    results = Path(options.results).expanduser()
    check_destination(results)
    return Settings(backend=options.backend, flags=flags, results=results)


def pairs(option: str, values: Iterable[str]) -> Iterator[tuple[str, str]]:
    for value in values:
        name, _, rest = value.partition("=")
        if not name.strip() or not rest.strip(" ,"):
            raise BadInput(f"{option} takes a subject's name, `=` and a value, not {value!r}")
        yield name.strip(), rest.strip()
