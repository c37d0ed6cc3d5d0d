"""Binds a write to the object that the fence looked at, as someone may re-create its name meanwhile."""

import json
from dataclasses import replace
from typing import Any

import yaml
from yarl import URL

from lastrites.kube.kinds import Json
from lastrites.names import NOBODY
from lastrites.proxy import protobuf
from lastrites.proxy.bodies import read
from lastrites.proxy.fence import Attempt
from lastrites.proxy.requests import Request

# Where each goes, by name in JSON and by number in protobuf.
_UID = {"metadata": 1, "uid": 5}
_VERSION = {"metadata": 1, "resourceVersion": 6}
_DELETED_UID = {"preconditions": 2, "uid": 1}
_EVICTED_UID = {"deleteOptions": 2, **_DELETED_UID}
# No object has this version, and a create ignores it: so a PUT or an apply can create, but not overwrite.
_ABSENT = {"uid": NOBODY, "resourceVersion": "1"}
_TEXT = "tag:yaml.org,2002:str"


def bound(attempt: Attempt, request: Request, found: Json | None) -> Attempt:
    """A precondition that the write already has is kept. Raises ValueError if its body cannot be read."""
    metadata = found["metadata"] if found else _ABSENT
    if request.method == "DELETE":
        return _with(attempt if attempt.body else _options_in_body(attempt), _DELETED_UID, metadata["uid"])
    if request.subresource == "eviction":
        return _with(attempt, _EVICTED_UID, metadata["uid"])
    if "json-patch" in attempt.content_type:
        test = {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]}
        return replace(attempt, body=json.dumps([test, *_parsed(attempt, list)]).encode())
    if request.method == "PATCH" or not found:  # a patch of the status ignores a UID
        return _with(attempt, _VERSION, metadata["resourceVersion"])
    return _with(attempt, _UID, metadata["uid"])


def _options_in_body(attempt: Attempt) -> Attempt:
    query = URL(attempt.url, encoded=True).query
    options: Json = {"propagationPolicy": query.get("propagationPolicy")}
    if "gracePeriodSeconds" in query:
        options["gracePeriodSeconds"] = int(query["gracePeriodSeconds"])
    if "orphanDependents" in query:
        options["orphanDependents"] = query["orphanDependents"].lower() not in ("false", "0")
    return replace(attempt, body=json.dumps(options).encode(), content_type="application/json")


def _with(attempt: Attempt, path: dict[str, int], value: str) -> Attempt:
    if attempt.body.startswith(protobuf.MAGIC):
        return replace(attempt, body=protobuf.with_default(attempt.body, list(path.values()), value))
    if "yaml" in attempt.content_type and "metadata" in path and not read(attempt.body):
        return replace(attempt, body=_yaml_with(attempt.body, list(path)[-1], value))
    whole = part = _parsed(attempt, dict)
    *parents, field = path
    for name in parents:
        part[name] = part.get(name) or {}
        if not isinstance(part := part[name], dict):
            raise ValueError(f"its {name} is not an object")
    if part.get(field):
        return attempt
    part[field] = value
    return replace(attempt, body=json.dumps(whole).encode())


def _yaml_with(body: bytes, name: str, value: str) -> bytes:
    """Sets a field of the metadata by nodes, so that the API server reads each scalar as it would have."""
    try:
        whole = yaml.compose(body, yaml.SafeLoader)
    except yaml.YAMLError:
        raise ValueError("it is not YAML") from None
    fields = (
        {str(key.value): each for key, each in whole.value} if isinstance(whole, yaml.MappingNode) else {}
    )
    if not whole or not isinstance(metadata := fields.get("metadata"), yaml.MappingNode):
        raise ValueError("it has no metadata")
    if any(key.value == name and each.tag == _TEXT and each.value for key, each in metadata.value):
        return body
    field = yaml.ScalarNode(_TEXT, name), yaml.ScalarNode(_TEXT, value, style='"')
    metadata.value = [*(each for each in metadata.value if each[0].value != name), field]
    return str(yaml.serialize(whole)).encode()


def _parsed(attempt: Attempt, expected: type) -> Any:
    if not isinstance(content := json.loads(attempt.body), expected):
        raise ValueError(f"it is not a JSON {'array' if expected is list else 'object'}")
    return content
