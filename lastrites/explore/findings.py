"""Violations grouped by cause, and the baseline of those that are already known."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.explore.plan import ON_OBJECTS, Plan
from lastrites.host.files import read_text
from lastrites.kube.kinds import Json
from lastrites.names import MAIN_CLUSTER
from lastrites.results.result import Result

FORMAT = 1
FINDINGS_FILE = "findings.json"
FINDINGS_MARK = r'"format": \d+,\s+"workload": '  # how a file of ours begins
REPLAYS = 3
STANDINGS = ("findings", "unconfirmed", "dismissed")


def cause_of(workload: str, plan: Plan, violation: Json) -> str:
    """An id that is the same for every run with one cause.

    Faults in API calls that leave the same damage count as one cause. With a fault on an object, which
    object it was is part of the cause.
    """
    parts = [workload, *damage_of(violation)]
    if not plan:
        parts += ["without-faults"]
    elif (first := plan[0]).kind in ON_OBJECTS:
        place = "" if first.place == MAIN_CLUSTER else first.place
        parts += ["after", first.kind.removesuffix("-held"), first.resource, place]
    return re.sub(r"[^a-z0-9]+", "-", " ".join(parts).lower()).strip("-")


def damage_of(violation: Json) -> list[str]:
    return [violation["oracle"], *violation["about"]]


@dataclass
class Sighting:
    plan: Plan
    violation: Json
    result: Result
    with_shortcuts: bool = False  # the subject had flags that only the patient replay leaves out
    # What each showed, by its number: "same", "clean", or anything else. The last is the patient one.
    replays: dict[int, str] = field(default_factory=dict)
    replays_begun: bool = False

    @property
    def times_replayed(self) -> int:
        return list(self.replays.values()).count("same")

    @property
    def confirmed(self) -> bool:
        return self.times_replayed == REPLAYS

    @property
    def refuted(self) -> bool:
        return self.times_replayed < len(self.replays)

    @property
    def dismissed(self) -> bool:
        """It does not show to the subject as it ships and with time to heal, and luck is not why.

        A shortcut can cause a race too, so after one only what the subject does without it is believed.
        """
        no_race = self.times_replayed == REPLAYS - 1
        return self.replays.get(REPLAYS) == "clean" and (no_race or self.with_shortcuts)


@dataclass
class Finding:
    id: str
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def best(self) -> Sighting:
        """The one that stands for all: confirmed, or else still to be, and with the fewest faults."""

        def rank(it: Sighting) -> tuple[int, ...]:
            as_it_ships = it.replays.get(REPLAYS) == "same"
            # Among many sightings of a race, luck alone will have one dismissed.
            return not it.confirmed, it.refuted, not as_it_ships, it.dismissed, len(it.plan)

        return min(self.sightings, key=rank)

    @property
    def standing(self) -> str:
        """Its list in findings.json."""
        return "findings" if self.best.confirmed else "dismissed" if self.best.dismissed else "unconfirmed"

    @property
    def scenario_file(self) -> str:
        return f"findings/test_{self.id.replace('-', '_')[:150]}.py"

    def as_json(self, accepted: set[str]) -> Json:
        best = self.best
        others = [each for each in self.sightings if each is not best and each.plan]
        return {
            "id": self.id,
            "oracle": best.violation["oracle"],
            "summary": best.violation["summary"],
            "fault": best.plan.as_json(),
            "trigger": str(best.plan),
            "other_faults": [each.plan.as_json() for each in others if best.dismissed or not each.dismissed],
            "replays": best.times_replayed,
            "accepted": self.id in accepted,
            "scenario": self.scenario_file,
            "evidence": best.result.evidence or None,
        }


def read_baseline(path: Path) -> set[str]:
    """The ids in a findings.json, or in a text file with one on each line and `#` for comments."""
    path = path / FINDINGS_FILE if path.is_dir() else path
    text = read_text(path)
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
