"""matrix.toml. Every complaint names the place in the file."""

import difflib
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lastrites.errors import BadInput
from lastrites.host.files import read_text
from lastrites.matrix.cells import Axes, Cell, newest_of
from lastrites.subject import KUBERNETES, Choice
from lastrites.versions import as_kubernetes

MATRIX_FILE = "matrix.toml"
T = TypeVar("T")


class _Number:
    """A TOML float as it was typed: parsed, 1.30 would be 1.3."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def read_axes(path: Path, subjects: Collection[str]) -> Axes:
    """`subjects` are the names that the file may use."""
    text = read_text(path)
    with _at(str(path)):
        top = _table(_load(text), ("slow", "kubernetes", "subjects", "cells"))
        if not isinstance(top.get("slow", False), bool):
            raise BadInput("slow: write true or false, without quotes")
        folder = path.absolute().parent
        kubernetes = _versions(top, "kubernetes", partial(as_kubernetes, folder=folder))
        with _at("[subjects]"):
            named = _table(top.get("subjects", {}), subjects, "subject")
            choices = {name: _versions(named, name, partial(Choice.parse, folder=folder)) for name in named}
        if not isinstance(top.get("cells", []), list):
            raise BadInput("cells: head each one [[cells]], with double brackets")
        extra: list[Cell] = []
        for number, table in enumerate(top.get("cells", []), 1):
            with _at(f"[[cells]] number {number}"):
                extra += _cells(table, subjects, folder, newest_of(kubernetes))
        axes = Axes(choices, kubernetes, extra, top.get("slow", False))
        if not axes.cells():
            raise BadInput("it names no version: give `kubernetes`, [subjects] or [[cells]]")
        return axes


def _cells(value: object, subjects: Collection[str], folder: Path, newest: str | None) -> list[Cell]:
    table = _table(value, ("subject", "version", "kubernetes", "flags"))
    for key in ("subject", "version"):
        if not table.get(key):
            raise BadInput(f"it has no {key}")
    _check_name(str(table["subject"]), subjects, "subject")
    with _at("flags"):
        flags = _flags(table.get("flags", []))
    named = _versions(table, "kubernetes", partial(as_kubernetes, folder=folder))
    clusters: list[str | None] = [*named] or [newest]
    choices = _versions(table, "version", partial(Choice.parse, folder=folder))
    return [Cell(table["subject"], choice, cluster, flags) for choice in choices for cluster in clusters]


def _load(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(text.splitlines()), parse_float=_Number)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f'this is not TOML: {error}. Versions go in quotes, like "v1.8.4"') from None


def _table(value: object, keys: Collection[str], noun: str = "key") -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadInput(f"this should be a table, not {value!r}")
    for key in value:
        _check_name(key, keys, noun)
    return value


def _check_name(name: str, known: Collection[str], noun: str) -> None:
    if name in known:
        return
    if noun == "subject" and name in (KUBERNETES.name, "slow"):
        raise BadInput(f"`{name} = ...` belongs at the top of the file, above every [heading]")
    guess = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name.lower(), known, 1))
    raise BadInput(f"there is no {noun} {name!r}.{guess} The {noun}s are: {', '.join(sorted(known))}")


def _versions(table: dict[str, Any], key: str, parse: Callable[[str], T]) -> list[T]:
    value = table.get(key, [])
    found = []
    for number, each in enumerate(value if isinstance(value, list) else [value], 1):
        with _at(f"{key}, item {number}" if isinstance(value, list) else key):
            if type(each) in (_Number, int):
                raise BadInput(f'{each} is a number to TOML, not a version: write "{each}", in quotes')
            if not isinstance(each, str):
                raise BadInput(f"{each!r} is not a version in quotes")
            found.append(parse(each.strip()))
    return found


def _flags(value: object) -> tuple[str, ...]:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return tuple(value)
    if not isinstance(value, str):
        raise BadInput("give a string, or a list of strings")
    try:
        return tuple(shlex.split(value))
    except ValueError as error:
        raise BadInput(str(error)) from None


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
