"""`reconciled` without Python, in the words of `kubectl wait --for`."""

import json
import re
from dataclasses import dataclass
from typing import Any

from lastrites.history.conditions import Condition
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import Json, dig

_CONDITION = re.compile(r"condition=(?P<name>[\w./-]+)(?:=(?P<status>true|false|unknown))?", re.IGNORECASE)
_FIELD = re.compile(
    r"(?:jsonpath=)?'?\{?\.?(?P<path>(?:status|spec|metadata|data)(?:\.(?:[\w/-]|\\\.)+)+)\}?'?"
    r"(?:==?(?P<value>.+))?"
)


@dataclass(frozen=True)
class Reconciled:
    text: str

    def __call__(self, sample: Tracked) -> Condition:
        if wanted := _CONDITION.fullmatch(self.text):
            return sample.has_condition(wanted["name"], (wanted["status"] or "true").capitalize())
        wanted = _FIELD.fullmatch(self.text)
        assert wanted
        path = [each.replace("\\.", ".") for each in re.split(r"(?<!\\)\.", wanted["path"])]
        if wanted["value"] is None:
            return sample.has(*path)

        def shown(found: Json) -> str:
            value = dig(found, *path)
            return value if isinstance(value, str) else json.dumps(value)

        return sample.where(
            f"has {wanted['path']} = {wanted['value']}",
            lambda found: shown(found) == wanted["value"],
            shows=lambda found: f"{wanted['path']} is {shown(found)}",
        )


def read_reconciled(value: Any) -> Any:
    if callable(value):
        return value
    if not isinstance(value, str) or not (_CONDITION.fullmatch(value) or _FIELD.fullmatch(value)):
        raise ValueError(f"takes a test like condition=Ready, status.phase=Up or status.id, not {value!r}")
    return Reconciled(value)
