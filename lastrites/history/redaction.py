"""Keeps credentials out of evidence and reports."""

import base64
import contextlib
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus

from lastrites.host.keys import TOKEN_PREFIX
from lastrites.kube.kinds import Json, dig

MASK = "[redacted]"

# How the name of a secret ends. In an object, `secret` and `credentials` mostly refer to another object.
_SECRET_WORD = r"pass(?:word|wd|phrase)|token|(?:api|access|secret|private)[-_]?key|client[-_]?secret"
_SECRET_FIELD = re.compile(rf"(?:{_SECRET_WORD})$", re.IGNORECASE)
_SETTING_WORD = rf"(?i:{_SECRET_WORD}|secret|credentials?|[-_.]pass)"
_SECRET_SETTING = re.compile(rf"{_SETTING_WORD}$")
_SECRET_FLAG = re.compile(
    rf"(-(?<![\w-]-)-?[\w.-]{{0,60}}?{_SETTING_WORD}[= ])('[^']*'|\"[^\"]*\"|(?!-)[^\s'\"]+)"
)
# Such as `username: postgres` or a Service's address, which are also in the names of kinds and objects.
_KEY_OF_A_NAME = re.compile(r"[\w.-]*(?:user(?:name)?|database|dbname)|type|provider", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[a-z]{1,12}")
_SERVICE_ADDRESS = re.compile(r"[a-z0-9.-]+\.svc(?:\.cluster\.local)?")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/@]+)(?=@)")

_SHAPES = re.compile(
    rf"{TOKEN_PREFIX}[0-9a-f]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}",
    re.DOTALL,
)
_SIGNS_OF_SHAPES = (TOKEN_PREFIX, "-----BEGIN", "eyJ", "earer ")  # far quicker to look for in a long log
_LONGEST_REMEMBERED = 256
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SHORTEST_SECRET = 6  # anything shorter would also match ordinary words


class Redactor:
    """Masks the secret fields of objects, and their values wherever else they turn up."""

    def __init__(self) -> None:
        self._fields: dict[str, tuple[str, ...]] = {"Secret": ("data", "stringData")}
        self._known: set[str] = set()
        self._values: frozenset[str] = frozenset()  # each in every form

    def hide_fields(self, kind: str, *fields: str) -> None:
        self._fields[kind] = fields

    def hide_value(self, value: str) -> None:
        if value not in self._known:
            self._known.add(value)
            # A log is recorded a line at a time, so a key's lines must be known one by one.
            parts = {each.strip() for each in (value, *value.splitlines())}
            long_enough = (each for each in parts if len(each) >= _SHORTEST_SECRET)
            self._values |= {form for each in long_enough for form in _forms(each)}

    def learn(self, found: Json) -> None:
        for name in self._fields.get(found.get("kind", ""), ()):
            held = found.get(name)
            for key, part in held.items() if isinstance(held, dict) else [("", held)]:
                for value in (it for each in _strings(part) for it in _with_decoded(each)):
                    if not _is_only_a_name(str(key), value, dig(found, "metadata", "name") or ""):
                        self.hide_value(value)
        for value in _secret_looking([each for name, each in found.items() if name != "metadata"]):
            self.hide_value(value)

    def learn_from(self, other: "Redactor") -> None:
        for value in other._known.copy():
            self.hide_value(value)

    def learn_command(self, words: Iterable[str], env: Mapping[str, str]) -> None:
        settings = [{"name": name, "value": value} for name, value in env.items()]
        for value in _secret_looking([list(words), settings]):
            self.hide_value(value)

    def words(self, words: Iterable[str]) -> list[str]:
        """Those of a command, in which a flag's value may be the next word."""
        return [
            MASK if _is_secret_flag(before, word) else self.text(word)
            for before, word in pairwise(["", *words])
        ]

    def assignments(self, text: str) -> str:
        """Helm's `a=1,db.password=2`."""
        parts = (each.partition("=") for each in re.split(r"(?<!\\),", text))
        return ",".join(
            self.text(name + sign + (MASK if sign and _SECRET_SETTING.search(name) else value))
            for name, sign, value in parts
        )

    def text(self, text: str) -> str:
        return (_masked_again if len(text) < _LONGEST_REMEMBERED else _masked)(text, self._values)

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


def _is_only_a_name(key: str, value: str, holder: str) -> bool:
    if _KEY_OF_A_NAME.fullmatch(key) and (_PLAIN_WORD.fullmatch(value) or value in holder):
        return True
    return bool(_SERVICE_ADDRESS.fullmatch(value))


def _with_decoded(value: str) -> Iterator[str]:
    yield value
    with contextlib.suppress(ValueError):
        yield base64.b64decode(value, validate=True).decode()


def _masked(text: str, values: frozenset[str]) -> str:
    for value in sorted(filter(text.__contains__, values), key=len, reverse=True):
        text = text.replace(value, MASK)
    if any(map(text.__contains__, _SIGNS_OF_SHAPES)):
        text = _SHAPES.sub(MASK, text)
    return _URL_PASSWORD.sub(_mask_value, _SECRET_FLAG.sub(_mask_value, text))


def _mask_value(found: re.Match[str]) -> str:
    return found[1] + MASK


# An object's revisions repeat most of its strings.
_masked_again = lru_cache(maxsize=4096)(_masked)


def _forms(value: str) -> set[str]:
    """As it looks once a program has put it into JSON, YAML, a URL or a log."""

    def quoted(text: str) -> set[str]:
        in_json = {json.dumps(text, ensure_ascii=each)[1:-1] for each in (True, False)}
        from_go = {re.sub("[<>&]", lambda it: f"\\u{ord(it[0]):04x}", each) for each in in_json}
        return {text, *in_json, *from_go, repr(text)[1:-1], ascii(text)[1:-1], text.replace("'", "''")}

    raw = value.encode(errors="replace")
    encoded = {repr(raw)[2:-1], quote(raw), quote(raw, safe=""), quote_plus(raw), html.escape(value)}
    twice = {each for once in quoted(value) for each in quoted(once)}  # such as JSON in a JSON log
    return {*twice, *encoded, base64.b64encode(raw).decode()}


def _secret_looking(value: Any) -> Iterator[str]:
    """The values of fields, variables and flags whose names say that they are secret."""
    if isinstance(value, dict):
        if isinstance(value.get("value"), str) and _SECRET_SETTING.search(str(value.get("name"))):
            yield value["value"]
        for name, each in value.items():
            if isinstance(each, str) and _SECRET_FIELD.search(str(name)):
                yield each
            yield from _secret_looking(each)
    elif isinstance(value, list):
        for before, each in pairwise(["", *value]):
            if isinstance(before, str) and isinstance(each, str):
                flag, equals, given = each.partition("=")
                if _is_secret_flag(before, each):
                    yield each
                elif equals and _is_secret_flag(flag, given):
                    yield given
            yield from _secret_looking(each)
    elif isinstance(value, str) and "://" in value:
        yield from (each[2] for each in _URL_PASSWORD.finditer(value))


def _is_secret_flag(flag: str, value: str) -> bool:
    return (
        flag.startswith("-")
        and "=" not in flag
        and not value.startswith("--")
        and bool(_SECRET_SETTING.search(flag))
    )


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
