"""How one revision of an object differs from the last, in words."""

import json
from collections.abc import Iterator

from lastrites.kube.kinds import Json

_TOLD_OTHERWISE = (
    "resourceVersion",
    "generation",
    "finalizers",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)
_MOST_FIELDS = 4
_WIDEST_VALUE = 80


def finalizers(found: Json | None) -> list[str]:
    return list((found["metadata"].get("finalizers") if found else None) or [])


def is_terminating(found: Json | None) -> bool:
    return bool(found and found["metadata"].get("deletionTimestamp"))


def life_changes(before: Json | None, after: Json | None) -> list[str]:
    """Creation, deletion and finalizers. None is an object that does not exist."""
    said = ["created"] if after and not before else []
    if after and is_terminating(after) and not is_terminating(before):
        said.append(f"terminating: deletionTimestamp {after['metadata']['deletionTimestamp']}")
    said += [f"finalizer added: {each}" for each in finalizers(after) if each not in finalizers(before)]
    said += [f"finalizer removed: {each}" for each in finalizers(before) if each not in finalizers(after)]
    return said + ([] if after else ["gone"])


def field_changes(before: Json, after: Json) -> str:
    said = list(_differences(before, after, ()))
    more = f", and {len(said) - _MOST_FIELDS} more" if len(said) > _MOST_FIELDS else ""
    return ", ".join(said[:_MOST_FIELDS]) + more


def _differences(before: object, after: object, path: tuple[str, ...]) -> Iterator[str]:
    if before == after or (len(path) == 2 and path[0] == "metadata" and path[1] in _TOLD_OTHERWISE):
        return
    name = ".".join(path).removeprefix("metadata.")
    if isinstance(before, dict | None) and isinstance(after, dict | None):
        old, new = before or {}, after or {}
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif after is None:
        yield f"{name} removed"
    else:
        value = json.dumps(after, ensure_ascii=False)
        yield f"{name} = {value}" if len(value) <= _WIDEST_VALUE else f"{name} changed"
