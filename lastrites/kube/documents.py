"""YAML and JSON text as the values that kubectl makes of it. A complaint has the line, and never a value."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from lastrites.errors import BadInput
from lastrites.host.files import MIB
from lastrites.kube import scalars
from lastrites.kube.kinds import Json
from lastrites.text import unseen_in

LARGEST_EXPANSION = MIB  # characters that a file's aliases may add
DEEPEST_NESTING = 200

_TOO_DEEP = f"it is nested more deeply than the limit of {DEEPEST_NESTING} levels"
_BEFORE_JSON = re.compile(r"\s*(?:---\s+)?(?=\{)")
_AFTER_JSON = re.compile(r"\s*(?:\{|---|\Z)")
_TAG = "tag:yaml.org,2002:"


def documents(text: str, source: str, *, last_key_counts: bool = False) -> list[tuple[int, Any]]:
    """Each one that is not empty, with the line on which it starts.

    A key with two different values is a mistake, unless `last_key_counts`, as it does for Helm.
    """
    # Files that were joined with `cat` have a byte order mark at the start of each part.
    text = text.replace("\n\ufeff", "\n")
    found, end = _leading_json(text)
    rest = "\n" * text.count("\n", 0, end) + text[end:]
    try:
        found += _Builder(rest, last_key_counts).documents()
    except _Refusal as error:
        raise BadInput(f"{source}{_position(error)}: {error.problem}") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message may quote the line, and the line may be a password.
        mark = error.context_mark
        began = f" ({error.context} that starts on line {mark.line + 1})" if mark else ""
        hint = unseen_in(text.split("\n")[: error.problem_mark.line + 1]) if error.problem_mark else ""
        raise BadInput(f"{source}{_position(error)}: invalid YAML: {error.problem}{hint or began}") from None
    except yaml.reader.ReaderError as error:
        line = rest.encode()[: error.position].count(b"\n") + 1
        raise BadInput(f"{source}:{line}: invalid YAML: {error.reason}") from None
    return [(line, content) for line, content in found if content not in (None, {})]


def _position(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    return f":{mark.line + 1}:{mark.column + 1}" if mark else ""


def _leading_json(text: str) -> tuple[list[tuple[int, Any]], int]:
    """The objects that need no `---` between them, and where they end. Mistakes are left for YAML to name."""
    decoder = json.JSONDecoder(object_pairs_hook=_distinct, parse_float=scalars.number, parse_constant=str)
    found, end, line, counted = [], 0, 1, 0
    while before := _BEFORE_JSON.match(text, end):
        try:
            content, after = decoder.raw_decode(text, before.end())
        except (ValueError, RecursionError):
            break
        if not _AFTER_JSON.match(text, after) or _depth(content) > DEEPEST_NESTING:
            break
        line, counted, end = line + text.count("\n", counted, before.end()), before.end(), after
        found.append((line, content))
    return found, end


def _distinct(pairs: list[tuple[str, Any]]) -> Json:
    table = dict(pairs)
    if len(table) < len(pairs):
        raise ValueError("a key is given twice")
    return table


def _depth(content: Json) -> int:
    depth = 0
    level: list[Any] = [content]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [part for each in level for part in (each.values() if isinstance(each, dict) else each)]
    return depth


class _Refusal(yaml.MarkedYAMLError):
    def __init__(self, problem: str, event: Any) -> None:
        super().__init__(problem=problem, problem_mark=event.start_mark)


@dataclass
class _Anchored:
    value: Any = None
    size: int | None = None  # none while it is still being read


@dataclass
class _Builder:
    """Values from libyaml's events. PyYAML's own loader has other rules for scalars, anchors and merges."""

    text: str
    last_key_counts: bool
    _anchors: dict[str, _Anchored] = field(default_factory=dict)
    _size: int = 0
    _added: int = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        self._events: Iterator[Any] = yaml.parse(self.text, yaml.CSafeLoader)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and event.start_mark:
                self._anchors.clear()
                yield event.start_mark.line + 1, self._value(event, 1)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        anchored, before = _Anchored(), self._size
        if event.anchor:
            self._anchors[event.anchor] = anchored
        self._size += 1
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            anchored.value = _scalar(event)
        elif depth > DEEPEST_NESTING:
            raise _Refusal(_TOO_DEEP, event)
        elif isinstance(event, yaml.SequenceStartEvent):
            anchored.value = [self._value(each, depth + 1) for each in self._members()]
        else:
            anchored.value = self._mapping(depth)
        anchored.size = self._size - before
        return anchored.value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Json:
        table: Json = {}
        written: Json = {}
        for event in self._members():
            key, value = self._value(event, depth + 1), self._value(next(self._events), depth + 1)
            if key == "<<" and not getattr(event, "style", ""):
                table |= _merged(value, event)
                continue
            if key is None or isinstance(key, dict | list):
                hint = ". If this is a Helm template, give its chart with --chart" if key else ""
                raise _Refusal(f"invalid YAML: a key must be text{hint}", event)
            key = scalars.as_key(key)
            if written.setdefault(key, value) != value and not self.last_key_counts:
                hint = ". Is a --- missing?" if depth == 1 else ""
                raise _Refusal(f"invalid YAML: the key {key!r} is given twice{hint}", event)
            table[key] = value
        return table

    def _alias(self, event: Any) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise _Refusal("invalid YAML: found undefined alias", event)
        if anchored.size is None:
            raise _Refusal(f"the alias *{event.anchor} is part of what it stands for", event)
        self._size += anchored.size
        self._added += anchored.size
        if self._added > LARGEST_EXPANSION:
            limit = LARGEST_EXPANSION // MIB
            raise _Refusal(f"its aliases expand to more than the limit of {limit} MiB", event)
        return anchored.value


def _merged(value: Any, event: Any) -> Json:
    tables = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in tables):
        raise _Refusal("invalid YAML: << takes a map, or a list of maps", event)
    return {key: each for table in reversed(tables) for key, each in table.items()}


def _scalar(event: Any) -> Any:
    if not event.tag:
        return event.value if event.style else scalars.plain(event.value)
    tag = event.tag.removeprefix(_TAG)
    wanted = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}.get(tag)
    try:
        if tag == "binary":
            return base64.b64decode(event.value).decode(errors="replace")
        if not wanted or type(scalars.plain(event.value)) in wanted:
            return scalars.plain(event.value) if wanted else event.value
    except ValueError:
        pass
    raise _Refusal("invalid YAML: the value does not fit its tag", event)
