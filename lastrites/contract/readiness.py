"""What an object's status says of it, by the conventions that most controllers follow."""

import re

from lastrites.kube.kinds import Json, dig

_OVERALL = ("Ready", "Available")
_ERROR = re.compile(r"(Failed|Failure|Error|^Stalled)$")
_UNFINISHED = ("Degraded", "Reconciling", "Suspended")
_ONE_PART = re.compile(r"(Ready|Available|Synced|Reconciled|Accepted|Programmed)$")
_FINISHED = ("Complete", "Succeeded")
_ERROR_FIELDS = ("error", "errorMessage", "failureMessage")
_PHASE_FIELD = re.compile(r"(phase|state|status)$", re.IGNORECASE)
_GOOD_PHASE = re.compile(
    r"ready|running|active|available|bound|healthy|succe\w+|completed?|provisioned|deployed|synced",
    re.IGNORECASE,
)
_BAD_PHASE = re.compile(
    r"fail|error|invalid|degraded|unhealthy|unavailable|not.?ready|pending|waiting|progress"
    r"|initiali[sz]ing|creating|provisioning|starting|reconciling|deploying|installing",
    re.IGNORECASE,
)


def is_ready(found: Json) -> bool | None:
    """None if its status does not tell."""
    status, conditions = _status(found), _conditions(found)
    overall = next((each for name in _OVERALL for each in conditions if each["type"] == name), None)
    generations = [dig(each, "observedGeneration") for each in (status, overall)]
    observed = [each for each in generations if isinstance(each, int) and each]
    if any(each < found["metadata"].get("generation", 0) for each in observed) or _errors(found):
        return False
    if any(_is_true(each) and _ERROR.search(each["type"]) for each in conditions):
        return False
    if overall:
        return _is_true(overall)
    phases = _phases(found).values()
    if any(map(_BAD_PHASE.search, phases)) or status.get("ready") is False or failing(found, _UNFINISHED):
        return False
    if any(map(_GOOD_PHASE.fullmatch, phases)) or status.get("ready"):
        return True
    if failing(found):
        return False
    told = any(_is_true(each) and each["type"] in _FINISHED for each in conditions)
    return True if told or observed else None


def failing(found: Json, only: tuple[str, ...] = ()) -> list[str]:
    """The conditions that say that something is wrong or unfinished, each with its reason."""

    def fails(condition: Json) -> bool:
        name = condition["type"]
        if _is_true(condition):
            return bool(_ERROR.search(name)) or name in _UNFINISHED
        return bool(_ONE_PART.search(name))

    return [
        ": ".join(str(part) for part in (_brief(each), each.get("reason"), each.get("message")) if part)
        for each in _conditions(found)
        if fails(each) and (not only or each["type"] in only)
    ]


def state(found: Json) -> str:
    """In a few words, such as `Ready=True`."""
    conditions = _conditions(found)
    overall = [each for each in conditions if each["type"] in _OVERALL]
    parts = [f"{name}={value}" for name, value in (_phases(found) | _errors(found)).items()]
    parts += map(_brief, overall or filter(_is_true, conditions))
    parts = parts or [
        f"{name}={value}" for name, value in _status(found).items() if name in ("ready", "observedGeneration")
    ]
    return ", ".join(parts) or "no state reported"


def _status(found: Json) -> Json:
    return status if isinstance(status := found.get("status"), dict) else {}


def _conditions(found: Json) -> list[Json]:
    listed = _status(found).get("conditions")
    return [each for each in listed if isinstance(dig(each, "type"), str)] if isinstance(listed, list) else []


def _phases(found: Json) -> dict[str, str]:
    fields = _status(found).items()
    return {name: value for name, value in fields if _PHASE_FIELD.search(name) and isinstance(value, str)}


def _errors(found: Json) -> dict[str, str]:
    return {name: str(value) for name, value in _status(found).items() if name in _ERROR_FIELDS and value}


def _is_true(condition: Json) -> bool:
    return str(condition.get("status")) == "True"


def _brief(condition: Json) -> str:
    return f"{condition['type']}={condition.get('status')}"
