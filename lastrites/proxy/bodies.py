"""The few fields that the record needs from a body, which is JSON or, for built-in kinds, protobuf."""

import json
from dataclasses import dataclass

from lastrites.kube.kinds import dig

_PROTOBUF_MAGIC = b"k8s\x00"


@dataclass(frozen=True)
class Summary:
    name: str = ""
    generate_name: str = ""
    resource_version: str = ""
    message: str = ""


def summarize(body: bytes) -> Summary:
    """Never fails: a body that cannot be read has an empty summary."""
    try:
        return _from_protobuf(body[4:]) if body.startswith(_PROTOBUF_MAGIC) else _from_json(body)
    except (ValueError, IndexError, RecursionError):
        return Summary()


def patched_fields(body: bytes) -> str:
    """The parts of an object that a patch names, never their values. A whole object is an `apply`."""
    try:
        patch = json.loads(body)
    except (ValueError, RecursionError):
        return "apply"  # the only kind of patch that may be YAML
    if isinstance(patch, list):
        paths = [str(dig(each, "path")).split("/")[1:3] for each in patch]
    elif isinstance(patch, dict) and "kind" not in patch:
        metadata = patch["metadata"] if isinstance(patch.get("metadata"), dict) else {}
        paths = [
            *([name] for name in patch if name != "metadata"),
            *(["metadata", name] for name in metadata),
        ]
    else:
        return "apply"
    names = {".".join(path if path[:1] == ["metadata"] else path[:1]) for path in paths}
    return " ".join(sorted(names - {"metadata.resourceVersion", "metadata.uid"}))


def _from_json(body: bytes) -> Summary:
    found = json.loads(body)
    fields = [dig(found, "metadata", name) for name in ("name", "generateName", "resourceVersion")]
    return Summary(*(each if isinstance(each, str) else "" for each in (*fields, dig(found, "message"))))


def _from_protobuf(body: bytes) -> Summary:
    # Field numbers are those of apimachinery's Unknown, TypeMeta, Status and ObjectMeta.
    envelope = _fields(body)
    content = _fields(envelope.get(2, b""))
    if _fields(envelope.get(1, b"")).get(2) == b"Status":
        return Summary(message=content.get(3, b"").decode())
    metadata = _fields(content.get(1, b""))
    return Summary(*(metadata.get(number, b"").decode() for number in (1, 2, 6)))


def _fields(message: bytes) -> dict[int, bytes]:
    """The length-delimited fields of a message, by number."""
    found, at = {}, 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 not in (0, 2):
            raise ValueError("Kubernetes metadata has no fixed-width fields")
        value, at = _varint(message, at)
        if tag & 7 == 2:
            found[tag >> 3], at = message[at : at + value], at + value
    return found


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (message[at] & 0x7F) << shift
        at += 1
        if message[at - 1] < 0x80:
            return value, at
    raise ValueError("a varint has at most ten bytes")
