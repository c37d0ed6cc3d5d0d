"""lastrites.toml, and the file of `--upgrade-from`. Every complaint names the line."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lastrites.deploy.description.forms import BadPart
from lastrites.deploy.description.schema import SETTINGS
from lastrites.errors import BadInput
from lastrites.host.files import read_text
from lastrites.text import nearest, unseen_in

CONFIG_FILE = "lastrites.toml"
LARGEST_MIB = 1

Readers = Mapping[str, Callable[[Any], object]]

_FIELDS = {setting.key: name for name, setting in SETTINGS.items()}


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    lines: list[str]
    said: dict[str, Any] = field(default_factory=dict)  # by the name of the description's field
    others: dict[str, Any] = field(default_factory=dict)  # by key

    def position(self, key: str, number: int = 0, inner: str = "") -> str:
        """Of a key, or of a key within the table of this number. tomllib keeps no lines."""

        def having(name: str) -> list[int]:
            begins = re.compile(rf"""\s*(\[+\s*)?["']?{re.escape(name)}["']?\s*[]=.]""")
            return [at for at, line in enumerate(self.lines, 1) if begins.match(line)]

        found = having(key) or [1]
        line = found[min(number, len(found) - 1)]
        return f"{self.path}:{next((at for at in having(inner) if inner and at > line), line)}"


class _Float(float):
    """One that can be quoted as it was typed: parsed, the version 1.30 would be 1.3."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def read_config(path: Path, others: Readers) -> ConfigFile:
    """`others` are the keys that are no part of a description."""
    lines = re.split(r"\r\n|\r|\n", read_text(path, most_mib=LARGEST_MIB))
    try:
        table = tomllib.loads("\n".join(lines), parse_float=_Float)
    except tomllib.TOMLDecodeError as error:
        problem, _, position = str(error).rpartition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", position)) else len(lines)
        hint = ". Text goes in straight quotes" if problem == "Invalid value" else ""
        hint = unseen_in([each.lstrip("\t") for each in lines[line - 1 : line]]) or hint
        raise BadInput(f"{path}:{line}: this is not TOML: {problem}{hint}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply") from None
    readers = {key: SETTINGS[name].read for key, name in _FIELDS.items()} | dict(others)
    file = ConfigFile(path, lines)
    for key, value in table.items():
        if key not in readers:
            hint = nearest(SETTINGS[key].key if key in SETTINGS else key, readers)
            raise BadInput(f"{file.position(key)}: there is no key {key!r}.{hint}")
        try:
            _refuse_strays(value, readers)
            (file.said if key in _FIELDS else file.others)[_FIELDS.get(key, key)] = readers[key](value)
        except BadPart as error:
            raise BadInput(f"{file.position(key, error.number, error.key)}: {key} {error}") from None
        except ValueError as error:
            raise BadInput(f"{file.position(key)}: {key} {error}") from None
    return file


def _refuse_strays(value: object, keys: Readers) -> None:
    """A line that is added at the end of a file falls under its last heading."""
    for number, table in enumerate(value if isinstance(value, list) else [value]):
        for key in table if isinstance(table, dict) else ():
            if key in keys and key not in ("kind", "image", "name", "namespace", "env"):
                raise BadPart(f"has taken in the key {key}: move that above every [heading]", key, number)
