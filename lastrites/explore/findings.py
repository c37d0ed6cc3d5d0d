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
        cluster = "" if first.where == MAIN_CLUSTER else first.where
        parts += ["after", first.kind.removesuffix("-held"), first.resource, cluster]
    return re.sub(r"[^a-z0-9]+", "-", " ".join(parts).lower()).strip("-")


def damage_of(violation: Json) -> list[str]:
    return [violation["oracle"], *violation["about"]]


@dataclass
class Occurrence:
    """One plan that went wrong, and what its replays showed."""

    plan: Plan
    violation: Json
    result: Result
    with_shortcuts: bool = False  # the subject had flags that only the patient replay leaves out
    # What each showed, by its number: "same", "clean", or anything else. The last is the patient one.
    replays: dict[int, str] = field(default_factory=dict)
    replays_begun: bool = False

    @property
    def is_leak(self) -> bool:
        return bool(self.violation["oracle"] == "leak")

    @property
    def is_undecided(self) -> bool:
        return bool(self.violation["oracle"] == "undecided")

    @property
    def times_replayed(self) -> int:
        return list(self.replays.values()).count("same")

    @property
    def repeatable(self) -> bool:
        return self.times_replayed == REPLAYS

    @property
    def raced(self) -> bool:
        return self.times_replayed < len(self.replays)

    @property
    def confirmed(self) -> bool:
        """A leak that outlasts the patient wait once is a fact, whatever the next run does."""
        outlasted = self.violation.get("lasting") and not self.with_shortcuts
        return self.repeatable or (self.is_leak and (outlasted or self.replays.get(REPLAYS) == "same"))

    @property
    def dismissed(self) -> bool:
        """It does not show to the subject as it ships and with time to heal, and luck is not why.

        A shortcut can cause a race too, so after one only what the subject does without it is believed.
        """
        no_race = self.times_replayed == REPLAYS - 1 or self.is_undecided
        return (
            self.replays.get(REPLAYS) == "clean" and (no_race or self.with_shortcuts) and not self.confirmed
        )


@dataclass
class Finding:
    id: str
    occurrences: list[Occurrence] = field(default_factory=list)
    orders_tried: bool = False

    @property
    def best(self) -> Occurrence:
        """The one that stands for all: the surest, that can happen on any cluster, with the fewest faults."""
        return min(self.occurrences, key=lambda it: (not it.repeatable, not it.confirmed, *_promise(it)))

    @property
    def next_to_replay(self) -> Occurrence:
        return min(self.occurrences, key=lambda it: (not it.repeatable, *_promise(it)))

    @property
    def standing(self) -> str:
        """Its list in findings.json."""
        return "findings" if self.best.confirmed else "dismissed" if self.best.dismissed else "unconfirmed"

    @property
    def scenario_file(self) -> str:
        return f"findings/test_{self.id.replace('-', '_')[:150]}.py"

    def as_json(self, accepted: set[str]) -> Json:
        best = self.best
        others = [each for each in self.occurrences if each is not best and each.plan]
        natural = next(each for each in self.occurrences if each.plan == best.plan.with_slow(""))
        return {
            "id": self.id,
            "oracle": best.violation["oracle"],
            "summary": best.violation["summary"],
            "fault": best.plan.as_json(),
            "trigger": str(best.plan),
            "other_faults": [each.plan.as_json() for each in others if best.dismissed or not each.dismissed],
            "replays": best.times_replayed,
            "shown": 1 + natural.times_replayed,
            "runs": 1 + len(natural.replays),
            "needs": best.violation.get("needs") or None,
            "accepted": self.id in accepted,
            "scenario": self.scenario_file,
            "evidence": best.result.evidence or None,
        }


def _promise(it: Occurrence) -> tuple[int, ...]:
    as_it_ships = it.replays.get(REPLAYS) == "same"
    # Among many occurrences of a race, luck alone will have one dismissed.
    return it.raced, not as_it_ships, it.dismissed, bool(it.violation.get("needs")), len(it.plan)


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
