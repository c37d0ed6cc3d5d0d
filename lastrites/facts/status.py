"""What a status says, by the conventions that most controllers follow.

A custom resource may have anything in any field, and trouble is recognised by English words.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from lastrites.kube.kinds import Json, dig

Health = Literal["ready", "working", "failing"]

FAILURE = re.compile(
    r"error|\berr\b|fail(?!over)|invalid|denied|forbidden|unauthori|refus|reject|exception", re.IGNORECASE
)
_OBSTACLE = re.compile(
    r"block(?!.?(?:device|pool|stor))|stuck|(?<!in)stalled|degraded|problem|unable|cannot|can't|could ?n[o']t"
    r"|will not|timed? ?out|exceeded|unreachable|in ?use|(?:used|referenced) by|still|not empty|unhealthy"
    r"|has ?dependents|protect|locked|prevent|not found|missing|unavailable|conflict|\bmust\b|\buntil\b",
    re.IGNORECASE,
)
_NO_TROUBLE = re.compile(
    r"(?:\bno|\bnot|\bwithout|\b0|\bun) ?(?:error|fail|block|problem|degraded|in ?use|locked)", re.IGNORECASE
)

_OVERALL, _FINISHED = ("Ready", "Available"), ("Complete", "Succeeded")
_UNFINISHED = ("Degraded", "Reconciling", "Suspended")
_UNDER_WAY = re.compile(r"(?<!Not)(?:Progressing|InProgress|Provisioning|Initializing|Creating|Pending)$")
_FATAL = re.compile(r"(?:Failed|Failure|Error|^Stalled)$")
_ONE_PART = re.compile(r"(?<!Not)(?:Ready|Available|Synced|Reconciled|Accepted|Programmed)$")
_ACHIEVED = re.compile(r"(?<!Not)(?:Succeeded|Healthy|Established|Completed?)$")

_FATAL_FIELDS = ("status.error", "status.errorMessage", "status.failureMessage")
_ERROR_FIELD = re.compile(r"(?:^e|E)rr(?:ors?)?(?:Message|Msg|Reason)?$|[fF]ailure(?:s|Message|Reason)?$")
_PHASE_FIELD = re.compile(r"(?:phase|stage|state|status)$", re.IGNORECASE)
_FAILED = re.compile(r"error(?:ed)?|fail(?:ed|ure|ing)|unhealthy", re.IGNORECASE)  # in a field of any name
_NOT_THE_PRESENT = re.compile(r"^last|^previous|policy$|level$", re.IGNORECASE)
_GOOD_PHASE = re.compile(
    r"ready|running|active|available|bound|healthy|succe\w+|completed?|provisioned|deployed|synced|operational",
    re.IGNORECASE,
)
_FAILED_PHASE = re.compile(
    r"error|\berr|fail(?!over)|invalid|blocked|stuck|degraded|unhealthy|unavailable", re.IGNORECASE
)
_EARLY_PHASE = re.compile(
    r"not.?ready|pending|waiting|progress|initiali[sz](?:ing|ation)|creating|provisioning|starting|reconciling"
    r"|deploying|installing|expanding|updating|upgrading|bootstrapping|applying",
    re.IGNORECASE,
)
_PAST = re.compile("history|previous|lastState", re.IGNORECASE)
_TIMES = ("lastTransitionTime", "lastUpdateTime", "lastHeartbeatTime", "time", "finishedAt")
_DEEPEST, _MOST_ENTRIES = 4, 50


class StatusCondition(NamedTuple):
    """Or an error in another shape, whose `type` is then its path, such as `status.detachError`."""

    type: str
    status: str
    reason: str
    message: str
    time: datetime | None = None
    severity: str = ""

    def __str__(self) -> str:
        name = f"{self.type}={self.status}" if self.status else self.type
        return ": ".join(filter(None, (name, self.reason, self.message)))

    @property
    def is_field(self) -> bool:
        return self.type.startswith("status")

    @property
    def is_true(self) -> bool:
        return self.status == "True"

    @property
    def is_good_if_true(self) -> bool:
        return bool(_ONE_PART.search(self.type) or _ACHIEVED.search(self.type))

    @property
    def is_trouble(self) -> bool:
        """Whether True is good or bad depends on the type, whose name is all there is to go by."""
        if self.is_field:
            return self.type != "status.message" or _sounds_bad(self.message)
        if self.is_good_if_true and self.is_true:
            return False
        if not self.is_good_if_true and _sounds_bad(self.type):
            return self.status != "False"
        return _sounds_bad(f"{self.status} {self.severity} {self.reason} {self.message}")


def health(found: Json) -> Health | None:
    """None if its status does not tell. docs/contract.md has these rules as a table."""
    status, own, phases = _status(found), conditions(found), phase_fields(found)
    errors = [each for each in reports(status) if each.is_field and each.is_trouble]
    overall = next((own[name] for name in _OVERALL if name in own), None)
    listed = (each for each in maps(status.get("conditions")) if overall and each.get("type") == overall.type)
    generations = (each.get("observedGeneration") for each in (status, *listed))
    observed = [each for each in generations if isinstance(each, int) and each]
    if any(each < found["metadata"].get("generation", 0) for each in observed):
        return "working"
    if any(each.type in _FATAL_FIELDS for each in errors) or any(map(_is_fatal, own.values())):
        return "failing"

    is_failing = any(each.is_trouble for each in failures(found))
    unready: Health = "failing" if is_failing or any(map(is_a_failure, phases.values())) else "working"
    bad = {name for name, phase in phases.items() if is_a_failure(phase) or _EARLY_PHASE.search(phase)}
    if overall:
        return "ready" if overall.is_true and bad.isdisjoint(("phase", "state")) else unready
    if bad or status.get("ready") is False or any(own[name].is_true for name in _UNFINISHED if name in own):
        return unready
    if any(map(_GOOD_PHASE.fullmatch, phases.values())) or status.get("ready"):
        return "ready"
    is_under_way = any(each.is_true and _UNDER_WAY.search(each.type) for each in own.values())
    if is_under_way or any(map(_is_unmet, own.values())) or any(it.type != "status.message" for it in errors):
        return unready
    return "ready" if observed or any(own[name].is_true for name in _FINISHED if name in own) else None


def failures(found: Json) -> list[StatusCondition]:
    """The conditions that say that something is wrong or unfinished, and the fields that hold an error."""
    errors = (each for each in reports(_status(found)) if each.is_field and each.is_trouble)
    return [*filter(_is_unmet, conditions(found).values()), *errors]


def summary(found: Json) -> dict[str, str]:
    """The few fields and conditions that sum up its state, such as `{"Ready": "True"}`."""
    status, own = _status(found), conditions(found).values()
    overall = [each for each in own if each.type in _OVERALL] or [
        each for each in own if each.is_true or _is_unmet(each)
    ]
    errors = {
        each.type[len("status.") :]: each.message for each in reports(status) if each.type in _FATAL_FIELDS
    }
    said = phase_fields(found) | errors | {each.type: each.status for each in overall}
    return said or {name: str(status[name]) for name in ("ready", "observedGeneration") if name in status}


def conditions(found: Json) -> dict[str, StatusCondition]:
    """Those about the object as a whole, by type."""
    return {each.type: each for each in _conditions(_status(found).get("conditions")) if each.type}


def reports(status: Any, path: str = "status", depth: int = 0) -> Iterator[StatusCondition]:
    """Every condition and error in it, also those about its parts."""
    if isinstance(status, list) and depth <= _DEEPEST:
        for each in status[:_MOST_ENTRIES]:
            yield from reports(each, path, depth + 1)
    if not isinstance(status, dict) or depth > _DEEPEST:
        return
    states = (status.get(name) for name in ("phase", "state", "status", "health", "result"))
    state = next((each for each in states if isinstance(each, str) and is_a_failure(each)), None)
    if state and (status.get("message") or status.get("reason")):
        yield _condition(status | {"type": path, "status": state})
    elif not depth and isinstance(status.get("message"), str):
        yield _condition(status | {"type": "status.message", "status": ""})
    for key, inner in status.items():
        if key.lower().endswith(("conditions", "condition")):
            yield from _conditions(inner)
        elif _ERROR_FIELD.search(key):
            for each in inner[:_MOST_ENTRIES] if isinstance(inner, list) else [inner]:
                fields = (
                    each if isinstance(each, dict) else {"message": each if isinstance(each, str) else ""}
                )
                error = _condition(fields | {"type": f"{path}.{key}", "status": ""})
                if error.message or error.reason:
                    yield error
                elif each and error.type in _FATAL_FIELDS:
                    yield error._replace(message=str(each))
        elif not _PAST.search(key):
            yield from reports(inner, f"{path}.{key}", depth + 1)


def parse_time(text: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def maps(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _status(found: Json) -> Json:
    return status if isinstance(status := dig(found, "status"), dict) else {}


def is_a_failure(phase: str) -> bool:
    return bool(_FAILED_PHASE.search(phase))


def phase_fields(found: Json) -> dict[str, str]:
    return {
        name: value
        for name, value in _status(found).items()
        if isinstance(value, str)
        and (_PHASE_FIELD.search(name) or (_FAILED.fullmatch(value) and not _NOT_THE_PRESENT.search(name)))
    }


def _conditions(given: Any) -> Iterator[StatusCondition]:
    """They come as a list, as a map by type, or singly."""
    if isinstance(given, dict):
        given = [{"type": name} | each for name, each in given.items() if isinstance(each, dict)] or [given]
    return map(_condition, maps(given))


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


def _is_fatal(condition: StatusCondition) -> bool:
    return condition.status in ("True", "") and bool(_FATAL.search(condition.type))


def _is_unmet(condition: StatusCondition) -> bool:
    if _ONE_PART.search(condition.type):
        return not condition.is_true
    return _is_fatal(condition) or (condition.is_true and condition.type in _UNFINISHED)


def _sounds_bad(text: str) -> bool:
    text = _NO_TROUBLE.sub("", text)
    return bool(FAILURE.search(text) or _OBSTACLE.search(text))
