"""The forms that a description's values take, from a command line, a TOML file or Python alike.

Each function raises ValueError with what it takes. None repeats a value that could be a credential.
"""

import math
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from lastrites.deploy.go_module import GoModule
from lastrites.facts import problems
from lastrites.subject import Accepted
from lastrites.text import nearest

Words = str | Path | Sequence[str | Path]
Command = Words | GoModule

PROBLEMS = get_args(problems.Name)


class BadPart(ValueError):
    """The mistake is at this key of a table, or of the table that has this number in a list."""

    def __init__(self, message: str, key: str, number: int = 0) -> None:
        super().__init__(message)
        self.key, self.number = key, number


def text(value: object) -> str:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("takes text, in quotes" if value != "" else "is empty")
    return str(value)


def version(value: object) -> str:
    return text(str(value) if type(value) is int or isinstance(value, float) else value)


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, _listed(value)))


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("takes true or false, without quotes")
    return value


def seconds(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = 0
    if not 0 < number < math.inf:
        raise ValueError(f"takes a number of seconds above 0, not {value!r}")
    return number


def matching(pattern: str, what: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if not re.fullmatch(pattern, text(value), re.ASCII):
            raise ValueError(f"takes {what}, not {value!r}")
        return str(value)

    return read


def variable_names(value: object) -> tuple[str, ...]:
    if any("=" in each for each in texts(value)):
        raise ValueError("takes a variable's name alone. To give one a value, use env")
    return texts(value)


def ports(value: object) -> tuple[int, ...]:
    return tuple(map(_port, _listed(value)))


def words(value: Any) -> Words:
    """A string is split as a shell would split it."""
    if isinstance(value, str):
        if "\xa0" in value:
            raise ValueError("has a no-break space, as text from a web page has: type a plain one")
        try:
            shlex.split(value)
        except ValueError as error:
            raise ValueError(f"cannot be split into words: {error}") from None
    return value if isinstance(value, str | Path) else tuple(map(_scalar, _listed(value)))


def text_or_function(value: Any) -> Any:
    return value if callable(value) else text(value)


def commands(value: object) -> dict[str, Command]:
    """From a table, or from `[WORKLOAD[/CONTAINER]=]COMMAND`s. The only workload needs no name."""
    if isinstance(value, Mapping):
        return {name: each if isinstance(each, GoModule) else words(each) for name, each in value.items()}
    found: dict[str, Command] = {}
    for each in (given := texts(value)):
        named = re.fullmatch(r"([a-z0-9][a-z0-9.-]*(?:/[a-z0-9-]+)?)=(.*)", each, re.DOTALL)
        workload, command = named.groups() if named else ("", each)
        if workload.partition("/")[0] in (it.partition("/")[0] for it in found) or (
            len(given) > 1 and not workload
        ):
            raise ValueError(
                "takes a whole command in each string. Of several, each must name a Deployment of its own: "
                "DEPLOYMENT=COMMAND"
            )
        found[workload] = words(command)
    return found


def table(value: object) -> dict[str, str]:
    return {name: _scalar(each) for name, each in _pairs(value)}


def ports_by_host(value: object) -> dict[str, int]:
    if any(re.search(r"[/:\s]", host) for host, _ in _pairs(value)):
        raise ValueError("takes HOST=PORT, where the host has no scheme, port or path")
    return {host: _port(port) for host, port in _pairs(value)}


def assignments(value: object) -> tuple[str, ...]:
    return tuple(f"{name}={each}" for name, each in table(value).items())


def accepted(value: object) -> tuple[Accepted, ...]:
    keys = [each.name for each in fields(Accepted)]
    found = []
    for number, entry in enumerate(_listed(value)):
        if not isinstance(entry, Mapping):
            raise ValueError(f"takes tables, each headed [[accept]], with the keys {', '.join(keys)}")
        for key in entry.keys() - set(keys):
            raise BadPart(f"has no key {key!r}.{nearest(key, keys)}", key, number)
        read: dict[str, Any] = {}
        for key in keys:
            if key not in entry:
                raise BadPart(f"needs a {key}", "", number)
            try:
                read[key] = texts(entry[key]) if key == "check" else text(entry[key])
            except ValueError as error:
                raise BadPart(f"{key} {error}", key, number) from None
        if read["problem"] not in PROBLEMS:
            raise BadPart(
                f"has no problem {read['problem']!r}.{nearest(read['problem'], PROBLEMS)}", "problem", number
            )
        read["check"] = tuple(each.removeprefix("test_") for each in read["check"])
        found.append(Accepted(**read))
    return tuple(found)


def _listed(value: object) -> list[object]:
    many = isinstance(value, Collection) and not isinstance(value, str | Mapping)
    return list(value) if many else [value]  # type: ignore[call-overload]


def _pairs(value: object) -> Iterator[tuple[str, object]]:
    """Of a table, or of `NAME=VALUE`s. TOML takes the dots in a name for tables within tables."""
    if isinstance(value, Mapping):
        for name, each in value.items():
            inner = _pairs(each) if isinstance(each, Mapping) else [("", each)]
            yield from ((f"{name}.{rest}" if rest else name, leaf) for rest, leaf in inner)
        return
    for each in texts(value):
        name, equals, rest = each.partition("=")
        if not (name and equals):
            raise ValueError("takes a name, `=` and a value")
        yield name, rest


def _scalar(value: object) -> str:
    if isinstance(value, list | tuple | dict):
        raise ValueError("takes single values, not lists")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _port(value: object) -> int:
    if not str(value).isdecimal() or not 1024 <= int(str(value)) <= 65535:
        raise ValueError(f"takes a port from 1024 to 65535, not {value!r}")
    return int(str(value))
