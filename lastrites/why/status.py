"""Reads conditions and errors out of a status. A custom resource may have anything in any field."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from lastrites.kube.kinds import Json

_DEEPEST, _MOST_ENTRIES = 4, 50
_ERROR_FIELD = re.compile(r"(?:^e|E)rr(?:ors?)?(?:Message|Msg|Reason)?$|[fF]ailure(?:s|Message|Reason)?$")
_BAD_STATE = re.compile("err|fail|block|stuck|degraded", re.IGNORECASE)
_PAST = re.compile("history|previous|lastState", re.IGNORECASE)
_TIMES = ("lastTransitionTime", "lastUpdateTime", "lastHeartbeatTime", "time", "finishedAt")


class StatusCondition(NamedTuple):
    """Or an error in another shape, whose `type` is then its path, such as `status.detachError`."""

    type: str
    status: str
    reason: str
    message: str
    time: datetime | None = None
    severity: str = ""

    def __str__(self) -> str:
        name = self.type if self.is_field else f"condition {self.type}"
        return f"{name}{f'={self.status}' if self.status else ''}: {self.message or self.reason}"

    @property
    def is_field(self) -> bool:
        return self.type.startswith("status")


def conditions_in(value: Any, path: str = "status", depth: int = 0) -> Iterator[StatusCondition]:
    if isinstance(value, list) and depth <= _DEEPEST:
        for each in value[:_MOST_ENTRIES]:
            yield from conditions_in(each, path, depth + 1)
    if not isinstance(value, dict) or depth > _DEEPEST:
        return
    states = (value.get(name) for name in ("phase", "state", "status", "health", "result"))
    state = next((each for each in states if isinstance(each, str) and _BAD_STATE.search(each)), None)
    if state and (value.get("message") or value.get("reason")):
        yield _condition(value | {"type": path, "status": state})
    elif not depth and isinstance(value.get("message"), str):
        yield _condition(value | {"type": "status.message", "status": ""})
    for key, inner in value.items():
        if key.lower().endswith(("conditions", "condition")):
            yield from map(_condition, _listed(inner))
        elif _ERROR_FIELD.search(key):
            for each in inner[:_MOST_ENTRIES] if isinstance(inner, list) else [inner]:
                fields = (
                    each if isinstance(each, dict) else {"message": each if isinstance(each, str) else ""}
                )
                if (found := _condition(fields | {"type": f"{path}.{key}", "status": ""})).message:
                    yield found
        elif not _PAST.search(key):
            yield from conditions_in(inner, f"{path}.{key}", depth + 1)


def parse_time(text: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def maps(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _listed(conditions: Any) -> list[Json]:
    """They come as a list, as a map by type, or singly."""
    if not isinstance(conditions, dict):
        return maps(conditions)
    by_type = [{"type": name} | each for name, each in conditions.items() if isinstance(each, dict)]
    return by_type or [conditions]


def _condition(fields: Json) -> StatusCondition:
    def text(*names: str) -> str:
        return next((str(fields[name]) for name in names if fields.get(name) not in (None, "")), "")

    times = filter(None, (parse_time(fields.get(name)) for name in _TIMES))
    status = text("status")
    return StatusCondition(
        text("type", "name"),
        status.capitalize() if status.lower() in ("true", "false") else status,
        text("reason"),
        text("message", "error", "description", "details"),
        max(times, default=None),
        text("severity"),
    )
