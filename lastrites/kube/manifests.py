"""Objects from YAML and JSON, read as kubectl reads them. Every complaint names the file and the line."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lastrites.errors import BadInput
from lastrites.host.files import read_stream, read_text
from lastrites.kube.api import Refused
from lastrites.kube.documents import documents
from lastrites.kube.kinds import Json, dig

LARGEST_FILE_MIB = 16


class Manifest(dict[str, Any]):
    """An object that knows where it was written."""

    def __init__(self, content: Json, origin: str) -> None:
        super().__init__(content)
        self.origin = origin


def load_manifests(*paths: Path) -> list[Json]:
    return [each for path in paths for each in read_manifests(path)]


def read_manifests(path: Path) -> list[Manifest]:
    return parse_manifests(read_text(path, most_mib=LARGEST_FILE_MIB), str(path))


def read_standard_input() -> list[Manifest]:
    source = "standard input"
    if not sys.stdin or sys.stdin.isatty():
        raise BadInput(f"nothing is piped into {source}")
    if found := parse_manifests(read_stream(sys.stdin.buffer, source, most_mib=LARGEST_FILE_MIB), source):
        return found
    raise BadInput(f"{source} holds no object. Did the command before the pipe fail?")


def parse_manifests(text: str, source: str, *, last_key_counts: bool = False) -> list[Manifest]:
    found = documents(text, source, last_key_counts=last_key_counts)
    return [each for line, content in found for each in _objects(content, f"{source}:{line}")]


@contextmanager
def blaming(manifest: Json, remedy: str = "") -> Iterator[None]:
    """Turn the API server's refusal of this object into a complaint about its file."""
    try:
        yield
    except Refused as refusal:
        what = " ".join(filter(None, (manifest["kind"], manifest["metadata"].get("name"))))
        origin = f"{manifest.origin}: " if isinstance(manifest, Manifest) else ""
        said = ". ".join(filter(None, (refusal.message, remedy)))
        raise BadInput(f"{origin}the API server refused {what}: {said}") from None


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
        ("namespace", str, "text"),
        ("annotations", dict, "a map"),
    ):
        if not isinstance(dig(content, "metadata", field), wanted | None):
            raise BadInput(f"{origin}: metadata.{field} must be {word}")
    try:
        # This also gives each alias a copy of its own.
        yield Manifest(json.loads(json.dumps(content, allow_nan=False)), origin)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{origin}: the {content['kind']} cannot be sent as JSON: {error}") from None
