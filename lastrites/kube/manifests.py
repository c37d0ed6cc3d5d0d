"""Objects from YAML files, read as kubectl reads them. Every complaint names the file and the place."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from lastrites.errors import BadInput
from lastrites.host.files import MIB, read_text
from lastrites.kube.api import Refused
from lastrites.kube.kinds import Json, dig

LARGEST_FILE_MIB = 16
LARGEST_EXPANSION = MIB  # characters that a file's aliases may add
DEEPEST_NESTING = 200


class Manifest(dict[str, Any]):
    """An object that knows where it was written."""

    def __init__(self, content: Json, origin: str) -> None:
        super().__init__(content)
        self.origin = origin


def load_manifests(*paths: Path) -> list[Json]:
    return [each for path in paths for each in read_manifests(path)]


def read_manifests(path: Path) -> list[Manifest]:
    return [each for line, content in read_documents(path) for each in _objects(content, f"{path}:{line}")]


def read_documents(path: Path) -> list[tuple[int, Any]]:
    """Each document that is not empty, with the line on which it starts."""
    # Files that were joined with `cat` have a byte order mark at the start of each part.
    text = read_text(path, most_mib=LARGEST_FILE_MIB).replace("\n\ufeff", "\n")
    try:
        _check_limits(text)
        loader, documents = _Loader(text), []
        while loader.check_node() and (node := loader.get_node()):
            documents.append((node.start_mark.line + 1, loader.construct_document(node)))
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message may quote the line, and the line may be a password.
        mark = error.problem_mark or error.context_mark
        place = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
        raise BadInput(f"{path}{place}: {_complaint(error)}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise BadInput(f"{path}:{line}: invalid YAML: {error.reason}") from None
    return [(line, content) for line, content in documents if content not in (None, {})]


@contextmanager
def blaming(manifest: Json) -> Iterator[None]:
    """Turn the API server's refusal of this object into a complaint about its file."""
    try:
        yield
    except Refused as refusal:
        what = " ".join(filter(None, (manifest["kind"], manifest["metadata"].get("name"))))
        origin = f"{manifest.origin}: " if isinstance(manifest, Manifest) else ""
        raise BadInput(f"{origin}the API server refused {what}: {refusal.message}") from None


class _PastLimit(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.CSafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._merged: set[yaml.Node] = set()  # these repeat a key to override it

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys: set[str] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<" and node not in self._merged:
                if key.value in keys:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                keys.add(key.value)
        return super().construct_mapping(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if any(key.value == "<<" for key, _ in node.value):
            self._merged.add(node)
        super().flatten_mapping(node)

    def construct_plain(self, node: yaml.ScalarNode) -> Any:
        """To Kubernetes, `2024-01-01`, `=` and `12:30` are text. PyYAML makes a date, an error and 750."""
        text = self.construct_scalar(node)
        if node.tag.endswith(("timestamp", "value")) or ":" in text:
            return text
        try:
            return yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        except (ValueError, LookupError):
            problem = "the value does not fit its tag"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


for _tag in ("timestamp", "value", "int", "float", "bool"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_plain)


def _check_limits(text: str) -> None:
    """Measure the stream of events, so that nothing too large or too deep is ever built."""
    size = added = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CSafeLoader):
        problem = None
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            size += 1
            if len(open_collections) > DEEPEST_NESTING:
                problem = f"it is nested more deeply than the limit of {DEEPEST_NESTING} levels"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            anchored[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
            added += anchored.get(event.anchor, 0)
            if any(anchor == event.anchor for anchor, _ in open_collections):
                problem = f"the alias *{event.anchor} is part of what it stands for"
            elif added > LARGEST_EXPANSION:
                problem = f"its aliases expand to more than the limit of {LARGEST_EXPANSION // MIB} MiB"
        if problem:
            raise _PastLimit(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def _complaint(error: yaml.MarkedYAMLError) -> str:
    if isinstance(error, _PastLimit):
        return str(error.problem)
    began = error.context_mark and f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return f"invalid YAML: {error.problem}{began or ''}"


def _objects(content: Any, origin: str) -> Iterator[Manifest]:
    if not isinstance(content, dict):
        raise BadInput(f"{origin}: this is not a Kubernetes object, which has apiVersion, kind and metadata")
    if str(content.get("kind")).endswith("List") and isinstance(content.get("items", ""), list | None):
        # The items of a typed list, such as a ConfigMapList, need not repeat their kind.
        kind = content["kind"].removesuffix("List")
        implied = {"apiVersion": content.get("apiVersion"), "kind": kind} if kind else {}
        for number, item in enumerate(content["items"] or [], 1):
            yield from _objects(
                implied | item if isinstance(item, dict) else item, f"{origin}, item {number}"
            )
        return
    for field in ("apiVersion", "kind"):
        if not content.get(field) or not isinstance(content[field], str):
            raise BadInput(f"{origin}: the object has no {field}")
    if not isinstance(content.get("metadata"), dict):
        raise BadInput(f"{origin}: the {content['kind']} has no metadata")
    for field, wanted, word in (
        ("name", str, "text"),
        ("labels", dict, "a map"),
        ("annotations", dict, "a map"),
    ):
        if not isinstance(dig(content, "metadata", field), wanted | None):
            raise BadInput(f"{origin}: metadata.{field} must be {word}")
    try:
        # This also gives each alias a copy of its own, and makes every key a string.
        yield Manifest(json.loads(json.dumps(content, allow_nan=False)), origin)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{origin}: the {content['kind']} cannot be sent as JSON: {error}") from None
