"""The few fields that the proxy needs from a body, which is JSON or, for built-in kinds, protobuf.

Nothing here fails: a body that cannot be read says nothing. Field numbers are apimachinery's.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from lastrites.kube.kinds import Json, dig
from lastrites.proxy import protobuf
from lastrites.proxy.protobuf import Message

_UNREADABLE = (ValueError, OverflowError, OSError, RecursionError)


@dataclass(frozen=True)
class Summary:
    name: str = ""
    generate_name: str = ""
    resource_version: str = ""
    message: str = ""


def summarize(body: bytes) -> Summary:
    found = read(body)
    fields = [dig(found, "metadata", name) for name in ("name", "generateName", "resourceVersion")]
    return Summary(*(each if isinstance(each, str) else "" for each in (*fields, found.get("message"))))


def read(body: bytes) -> Json:
    """Of protobuf, only an object's metadata or a Status's message."""
    with suppress(*_UNREADABLE):
        if body.startswith(protobuf.MAGIC):
            kind, message = protobuf.unwrap(body)
            if kind == "Status":
                return {"message": message.text(3)}
            return {"metadata": _metadata(message.child(1))}
        if isinstance(found := json.loads(body), dict):
            return found
    return {}


def asks_for_dry_run(body: bytes, *, eviction: bool = False) -> bool:
    """Of the DeleteOptions that are the body, or that an Eviction holds."""
    if not body.startswith(protobuf.MAGIC):
        return bool(dig(read(body), *["deleteOptions"] * eviction, "dryRun"))
    with suppress(ValueError):
        message = protobuf.unwrap(body)[1]
        return bool((message.child(2) if eviction else message).all(5))
    return False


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


def _metadata(message: Message) -> Json:
    texts = {"name": 1, "generateName": 2, "uid": 5, "resourceVersion": 6}
    return {name: message.text(number) for name, number in texts.items()} | {
        "labels": {each.text(1): each.text(2) for each in map(Message, message.all(11))},
        "managedFields": [
            {"manager": each.text(1), "time": _time(each.child(4)), "subresource": each.text(8)}
            for each in map(Message, message.all(17))
        ],
    }


def _time(message: Message) -> str | None:
    seconds = message.integer(1)
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if seconds else None
