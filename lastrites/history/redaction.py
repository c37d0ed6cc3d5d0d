"""Keeps credentials out of evidence and reports."""

import base64
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from lastrites.host.keys import TOKEN_PREFIX
from lastrites.kube.kinds import Json

MASK = "[redacted]"

_SHAPES = re.compile(
    rf"{TOKEN_PREFIX}[0-9a-f]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}",
    re.DOTALL,
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SHORTEST_SECRET = 6  # anything shorter would also match ordinary words


class Redactor:
    """Masks the secret fields of objects, and their values wherever else they turn up."""

    def __init__(self) -> None:
        self._fields: dict[str, tuple[str, ...]] = {"Secret": ("data", "stringData")}
        self._values: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def hide_fields(self, kind: str, *fields: str) -> None:
        self._fields[kind] = fields

    def hide_value(self, value: str) -> None:
        if len(value) >= _SHORTEST_SECRET and value not in self._values:
            self._values.add(value)
            self._pattern = None

    def learn(self, found: Json) -> None:
        for name in self._fields.get(found.get("kind", ""), ()):
            for value in _strings(found.get(name)):
                self.hide_value(value)
                with contextlib.suppress(ValueError):
                    decoded = base64.b64decode(value, validate=True).decode()
                    # A log is recorded a line at a time, so a key's lines must be known one by one.
                    for part in (decoded, *decoded.splitlines()):
                        self.hide_value(part.strip())

    def text(self, text: str) -> str:
        if self._values:
            self._pattern = self._pattern or re.compile(
                "|".join(map(re.escape, sorted(self._values, key=len, reverse=True)))
            )
            text = self._pattern.sub(MASK, text)
        return _SHAPES.sub(MASK, text)

    def object(self, found: Json) -> Json:
        secret = self._fields.get(found.get("kind", ""), ())
        safe: Json = {name: MASK if name in secret else self._scrub(value) for name, value in found.items()}
        if secret and _LAST_APPLIED in safe["metadata"].get("annotations", {}):
            safe["metadata"]["annotations"][_LAST_APPLIED] = MASK
        return safe

    def _scrub(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._scrub(each) for name, each in value.items() if name != "managedFields"}
        if isinstance(value, list):
            return [self._scrub(each) for each in value]
        return self.text(value) if isinstance(value, str) else value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
