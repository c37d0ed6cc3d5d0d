"""One fault, and the point of a workload at which it strikes."""

from dataclasses import asdict, dataclass
from typing import Literal, get_args

from lastrites.kube.kinds import Json

FaultKind = Literal[
    "fail",
    "lose-reply",
    "crash",
    "stale-watch",
    "fail-call",
    "hold-call",
    "remove",
    "hold-restart",
    "recreate",
    "recreate-held",
]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
ON_WRITES: tuple[FaultKind, ...] = ("fail", "lose-reply", "crash")
ON_CALLS = ("fail-call", "hold-call")
ON_OBJECTS = ("remove", "hold-restart", "recreate", "recreate-held")

_WORDS = {
    "fail": "{write} fails",
    "lose-reply": "{write} is applied, but its reply is lost",
    "crash": "{actor} crashes after {own_write}",
    "stale-watch": "{actor}'s watch of {resource} falls behind",
    "fail-call": "the {nth} call of {verb} fails",
    "hold-call": "the {nth} call of {verb} is slow",
    "remove": "{object} is removed by force",
    "hold-restart": "{object} is held by a foreign finalizer while the subject restarts",
    "recreate": "{object} is deleted and created again",
    "recreate-held": "{object} is deleted, held for a while and created again",
}


@dataclass(frozen=True)
class Plan:
    """A fault on an object strikes after `step`, and any other during it. `nth` counts within the step."""

    kind: FaultKind
    step: str
    verb: str = ""  # an HTTP method, or a fake's
    resource: str = ""  # plural for a write or a watch, and a kind's name for an object
    subresource: str = ""
    fields: str = ""
    nth: int = 1
    actor: str = ""
    place: str = "cluster"
    name: str = ""  # of an object, unless it is generated

    def as_json(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value != ""}

    @classmethod
    def from_json(cls, found: Json) -> "Plan":
        return cls(**{"step": "", **found})

    def __str__(self) -> str:
        return f'{self.fault}, {"after" if self.kind in ON_OBJECTS else "in"} "{self.step}"'

    @property
    def fault(self) -> str:
        nth = {1: "first", 2: "second", 3: "third"}.get(self.nth, f"number {self.nth}")
        where = "" if self.place == "cluster" else f" on the {self.place}"
        resource = "/".join(filter(None, (self.resource, self.subresource))) + where
        fields = f" ({self.fields})" if self.fields not in ("", self.subresource) else ""
        write = f"{nth} {self.verb} of {resource}{fields}"
        return _WORDS[self.kind].format(
            write=f"{self.actor}'s {write}",
            own_write=f"its {write}",
            object=(f"{self.resource} {self.name}" if self.name else f"a {self.resource}") + where,
            actor=self.actor,
            resource=resource,
            verb=self.verb,
            nth=nth,
        )
