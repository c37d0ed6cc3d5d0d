"""The usual ways in which an object asks its controller to leave it alone."""

import re
from typing import Literal, NamedTuple

from lastrites.facts.status import conditions
from lastrites.kube.kinds import Json, dig

_KEY = re.compile(r"(?:^|[/.-])(?:paused?|suspend(?:ed)?)(?:$|[.-])", re.IGNORECASE)
_FIELD = re.compile(r"(?:paused?|suspend(?:ed)?)(?:Reconcil\w+)?|reconcil\w+Paused")
_QUALIFIED_KEY = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+/[\w-]+")


class Pause(NamedTuple):
    where: Literal["annotation", "label", "field", "condition"]
    key: str  # a field is one of the spec's

    def __str__(self) -> str:
        return f"spec.{self.key}" if self.where == "field" else f"the {self.where} {self.key}"

    def patch(self, *, paused: bool) -> Json:
        """The merge patch that sets it or lifts it. None does that to a condition."""
        if self.where == "field":
            return {"spec": {self.key: paused}}
        return {"metadata": {f"{self.where}s": {self.key: "true" if paused else None}}}


def pause_of(found: Json) -> Pause | None:
    """Of an object, or of its metadata alone as `{"metadata": ...}`."""
    for where in ("annotation", "label"):
        for key, value in (found["metadata"].get(f"{where}s") or {}).items():
            if _KEY.search(key) and str(value).lower() != "false":
                return Pause(where, key)
    for key, value in spec.items() if isinstance(spec := found.get("spec"), dict) else ():
        if value is True and _FIELD.fullmatch(key):
            return Pause("field", key)
    return Pause("condition", "Paused") if "status" in found and says_it_is_paused(found) else None


def says_it_is_paused(found: Json) -> bool:
    """So its controller has seen the pause, and heeds it."""
    said = conditions(found).values()
    return any(each[:2] == ("Paused", "True") or each.reason == "ReconcilePaused" for each in said)


def declared_pauses(schema: Json) -> list[Pause]:
    """The fields that an `openAPIV3Schema` has for it, and the annotations that its descriptions name."""
    fields = (dig(schema, "properties", "spec", "properties") or {}).items()
    switches = (key for key, each in fields if _FIELD.fullmatch(key) and each.get("type") == "boolean")
    named = sorted(set(filter(_KEY.search, _QUALIFIED_KEY.findall(str(schema)))))
    return [*(Pause("field", key) for key in switches), *(Pause("annotation", key) for key in named)]


def customary_pauses(group: str) -> list[Pause]:
    """Annotations that a controller of this API group may heed. Only trying them shows whether it does."""
    labels = group.split(".")
    domains = (".".join(labels[start:]) for start in range(len(labels) - 1))
    names = ("paused", "pause", "pause-reconciliation")
    keys = [*(f"{domain}/{name}" for domain in domains for name in names), "crossplane.io/paused"]
    return [Pause("annotation", key) for key in dict.fromkeys(keys)]
