"""Violations grouped by cause, and the baseline of those that are already known."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.explore.plan import ON_OBJECTS, Plan
from lastrites.kube.kinds import Json

FORMAT = 1
FINDINGS_FILE = "findings.json"
REPLAYS = 3


def cause_of(workload: str, plan: Plan | None, violation: Json) -> str:
    """An id that is the same for every run with one cause.

    Faults in API calls that leave the same damage count as one cause. With a fault on an object, which
    object it was is part of the cause.
    """
    parts = [workload, violation["oracle"], *violation["about"]]
    if plan is None:
        parts += ["without-faults"]
    elif plan.kind in ON_OBJECTS:
        place = "" if plan.place == "cluster" else plan.place
        parts += ["after", plan.kind.removesuffix("-held"), plan.resource, place]
    return re.sub(r"[^a-z0-9]+", "-", " ".join(parts).lower()).strip("-")


@dataclass
class Sighting:
    plan: Plan | None
    violation: Json
    row: Json
    replays: list[bool] = field(default_factory=list)  # whether each showed the same
    replays_begun: bool = False

    @property
    def confirmed(self) -> bool:
        return self.replays == [True] * REPLAYS

    @property
    def refuted(self) -> bool:
        return False in self.replays


@dataclass
class Finding:
    id: str
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def best(self) -> Sighting:
        """The one that stands for all: confirmed, or else still to be."""
        return min(self.sightings, key=lambda each: (not each.confirmed, each.refuted))

    @property
    def scenario_file(self) -> str:
        return f"findings/test_{self.id.replace('-', '_')[:150]}.py"

    def as_json(self, accepted: set[str]) -> Json:
        best = self.best
        return {
            "id": self.id,
            "oracle": best.violation["oracle"],
            "summary": best.violation["summary"],
            "fault": best.plan.as_json() if best.plan else {"kind": "none"},
            "trigger": str(best.plan or "no fault at all"),
            "other_faults": [
                each.plan.as_json() for each in self.sightings if each is not best and each.plan
            ],
            "replays": sum(best.replays),
            "accepted": self.id in accepted,
            "scenario": self.scenario_file,
            "evidence": best.row.get("evidence"),
        }


def read_baseline(path: Path) -> set[str]:
    """The ids in a findings.json, or in a text file with one on each line and `#` for comments."""
    path = path / FINDINGS_FILE if path.is_dir() else path
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read the baseline {path}: {getattr(error, 'strerror', error)}") from None
    if path.suffix == ".json" or text.lstrip().startswith(("{", "[")):
        return _ids_in_findings(path, text)
    ids = {number: line.partition("#")[0].strip() for number, line in enumerate(text.splitlines(), 1)}
    for number, each in ids.items():
        if not re.fullmatch(r"[a-z0-9-]*", each):
            raise BadInput(f"{path}, line {number}: {each[:80]!r} is not the id of a finding")
    return set(ids.values()) - {""}


def _ids_in_findings(path: Path, text: str) -> set[str]:
    try:
        found = json.loads(text)
        if found["format"] != FORMAT:
            raise BadInput(
                f"the baseline {path} has format {found['format']!r}, and this lastrites reads {FORMAT}"
            )
        return {each["id"] for each in found["findings"]}
    except json.JSONDecodeError as error:
        raise BadInput(f"the baseline {path} is not valid JSON: {error}") from None
    except (KeyError, TypeError):
        raise BadInput(f"the baseline {path} is not a findings.json with an id for each finding") from None
