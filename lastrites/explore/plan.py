"""The faults of one run, and the point of the workload at which each strikes."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self, get_args

from lastrites.kube.kinds import Json
from lastrites.names import MAIN_CLUSTER

FaultKind = Literal[
    "fail",
    "lose-reply",
    "crash",
    "delete-after",
    "stale-watch",
    "miss",
    "rewind",
    "fail-call",
    "hold-call",
    "remove",
    "hold-restart",
    "recreate",
    "recreate-held",
    "crash-before",
    "lose-call-reply",
]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
THEN_DELETE = "then-delete"  # any fault with a deletion straight after it
CHOICES = (*FAULT_KINDS, THEN_DELETE)  # for --faults
CRASHES: tuple[FaultKind, ...] = ("crash", "crash-before")
ON_WRITES: tuple[FaultKind, ...] = ("fail", "lose-reply", *CRASHES)
ON_CALLS: tuple[FaultKind, ...] = ("fail-call", "hold-call", "lose-call-reply")
ON_OBJECTS: tuple[FaultKind, ...] = ("remove", "hold-restart", "recreate", "recreate-held")

Moment = Literal["terminating", "spec"]
MOMENTS: tuple[Moment, ...] = get_args(Moment)

# What is held back from the fault on, so that it loses every race.
Slow = Literal["writes", "watches", "kubernetes"]
ORDERS: dict[Slow, str] = {
    "writes": "the subject's next writes are slow",
    "watches": "the subject's watches are slow",
    "kubernetes": "Kubernetes' own controllers are slow",
}

_WORDS = {
    "fail": "{actor}'s {write} fails",
    "lose-reply": "{actor}'s {write} is applied, but its reply is lost",
    "crash": "{actor} crashes after its {write}",
    "crash-before": "{actor} crashes before its {write}",
    "delete-after": "the deletion comes early, right after {actor}'s {write}",
    "stale-watch": "{actor}'s watch of {resource} falls behind",
    "miss": "{actor}'s watch of {resource} misses what happens, and it lists them again",
    "rewind": "{actor} restarts, and sees each {resource} as it was {moment}",
    "fail-call": "the {nth} call of {verb} fails",
    "hold-call": "the {nth} call of {verb} is slow",
    "lose-call-reply": "the {nth} call of {verb} is carried out, but its reply is lost",
    "remove": "{object} is removed by force",
    "hold-restart": "{object} is held by a foreign finalizer while the subject restarts",
    "recreate": "{object} is deleted and created again",
    "recreate-held": "{object} is deleted, held for a while and created again",
}
_WHEN = {"terminating": "during the {nth} deletion", "spec": "before the {nth} change of a spec", "": ""}


@dataclass(frozen=True)
class PlannedFault:
    """`nth` counts within the step, or for a later fault of a plan, from when the one before it struck."""

    kind: FaultKind
    step: str
    verb: str = ""  # an HTTP method, or a fake's
    resource: str = ""  # plural for a write or a watch, and otherwise a kind's name
    subresource: str = ""
    fields: str = ""
    nth: int = 1
    actor: str = ""
    place: str = MAIN_CLUSTER  # the name under which findings and their scenarios store `where`
    name: str = ""  # of an object, unless it is generated
    moment: Moment | Literal[""] = ""  # to rewind to: the `nth` such in the whole run
    then_delete: bool = False  # what the workload would delete later, before the subject can recover
    slow: Slow | Literal[""] = ""

    @property
    def where(self) -> str:
        """A cluster, or the server of a call."""
        return self.place

    @property
    def choice(self) -> str:
        return THEN_DELETE if self.then_delete else self.kind

    @property
    def follows_its_step(self) -> bool:
        return self.kind in (*ON_OBJECTS, "rewind")

    @property
    def deletes_early(self) -> bool:
        return self.then_delete or self.kind == "delete-after"

    @property
    def deletes_objects(self) -> bool:
        """Then their dependents may rightly go too."""
        return self.deletes_early or self.kind in ("remove", "recreate", "recreate-held")

    def as_json(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value not in ("", False)}

    def __str__(self) -> str:
        nth = {1: "first", 2: "second", 3: "third"}.get(self.nth, f"number {self.nth}")
        where = "" if self.where == MAIN_CLUSTER else f" on the {self.where}"
        resource = "/".join(filter(None, (self.resource, self.subresource))) + where
        fields = f" ({self.fields})" if self.fields not in ("", self.subresource) else ""
        words = _WORDS[self.kind].format(
            write=f"{nth} {self.verb} of {resource}{fields}",
            object=(f"{self.resource} {self.name}" if self.name else f"a {self.resource}") + where,
            moment=_WHEN[self.moment].format(nth=nth),
            actor=self.actor,
            resource=resource,
            verb=self.verb,
            nth=nth,
        )
        words += ", and the deletion comes at once" if self.then_delete else ""
        return words + (f", and {ORDERS[self.slow]}" if self.slow else "")


class Plan(tuple[PlannedFault, ...]):
    """Each fault strikes in the recovery from the one before. Keywords describe a plan's only fault."""

    def __new__(cls, *faults: PlannedFault, **only: Any) -> Self:
        return super().__new__(cls, [*faults, PlannedFault(**only)] if only else faults)

    def with_slow(self, slow: Slow | Literal[""]) -> "Plan":
        return Plan(*self[:-1], replace(self[-1], slow=slow)) if self else self

    def as_json(self) -> Json:
        if not self:
            return {"kind": "none"}
        return self[0].as_json() | ({"then": Plan(*self[1:]).as_json()} if self[1:] else {})

    @classmethod
    def from_json(cls, found: Json) -> "Plan":
        first = {name: value for name, value in found.items() if name != "then"}
        rest = cls.from_json(found["then"]) if "then" in found else ()
        return cls() if first["kind"] == "none" else cls(PlannedFault(**{"step": "", **first}), *rest)

    def __str__(self) -> str:
        if not self:
            return "no fault at all"
        first, *later = self
        when = "after" if first.follows_its_step else "from" if first.kind == "miss" else "in"
        return "; then ".join([f'{first}, {when} "{first.step}"', *map(str, later)])
