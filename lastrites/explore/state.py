"""The state of a scenario's objects as flat observations, and what fault-free runs say that it should be."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lastrites.environment.simulated.hardware import NODES
from lastrites.history.entries import Revision
from lastrites.kube.kinds import Json
from lastrites.names import IN_EVERY_NAMESPACE, MAIN_CLUSTER
from lastrites.scenario.objects import HOLD
from lastrites.scenario.run import ScenarioRun

# Such as {"Machine: count": 1, "Machine: spec.clusterName": ["workload"]}. A field has each object's value.
State = dict[str, Any]

COUNT, TERMINATING, DELETED = "count", "terminating", "deleted"
END = "the end"

_COMPARED_METADATA = ("name", "labels", "annotations")
# Fault-free runs agree on these by chance, and a harmless retry changes them.
_BOOKKEEPING = ("observedGeneration",)
# The cluster picks these from a few, so fault-free runs may agree on them by chance too.
_ASSIGNED = ("nodeName", "hostIP", "hostIPs", "podIP", "podIPs", "clusterIP", "clusterIPs", "nodePort")
# Kubernetes asks for a volume with these, unless the simulated driver has been quicker.
_ASKED_FOR = ("volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
_NODE = re.compile("|".join(map(re.escape, NODES)))  # and its zone, which has the same name
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[\d.]*(Z|[+-]\d\d:\d\d)?")


def takes_part(revision: Revision) -> bool:
    """Whether an object belongs to the workload, and not to the harness or the cluster."""
    key = revision.key
    return not (revision.canary or key.is_event or key.is_lease or (key.kind, key.name) in IN_EVERY_NAMESPACE)


def is_terminating(revision: Revision) -> bool:
    return not revision.deleted and "deletionTimestamp" in revision.metadata


def is_live(revision: Revision) -> bool:
    return not revision.deleted and "deletionTimestamp" not in revision.metadata


def present(run: ScenarioRun) -> list[Revision]:
    return [each for each in run.history.latest() if not each.deleted and takes_part(each)]


def group_of(revision: Revision) -> str:
    """Generated names differ from run to run, so objects are compared a kind at a time."""
    return revision.key.kind + ("" if revision.key.cluster == MAIN_CLUSTER else f" ({revision.key.cluster})")


def general(run: ScenarioRun, text: str) -> str:
    """The text without what is particular to this run."""
    return _TIME.sub("<time>", _UID.sub("<uid>", text.replace(run.id, "<id>")))


def observe(run: ScenarioRun) -> State:
    counts: dict[str, int] = defaultdict(int)
    values: dict[str, list[Any]] = defaultdict(list)
    for revision in present(run):
        group, found = group_of(revision), run.redactor.object(revision.object)
        metadata = found["metadata"]
        counts[f"{group}: {COUNT}"] += 1
        if "deletionTimestamp" in metadata:
            counts[f"{group}: {TERMINATING}"] += 1
        found["metadata"] = {name: metadata[name] for name in _COMPARED_METADATA if name in metadata} | {
            "finalizers": sorted(set(metadata.get("finalizers", [])) - {HOLD}),
            "ownerReferences": sorted(each["kind"] for each in metadata.get("ownerReferences", [])),
        }
        for path, value in _leaves(found, ()):
            plain = _NODE.sub("<node>", general(run, value)) if isinstance(value, str) else value
            values[general(run, f"{group}: {'.'.join(path)}")].append(plain)
    return {**counts, **{name: sorted(each, key=json.dumps) for name, each in values.items()}}


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for name, each in value.items():
            if name in _ASSIGNED and each not in ("", "None", ["None"]):
                yield (*path, name), "<assigned>"
            elif name not in (*_BOOKKEEPING, *_ASKED_FOR):
                yield from _leaves(each, (*path, name))
    elif isinstance(value, list):
        for each in value:
            # Conditions come in no fixed order.
            named = isinstance(each, dict) and isinstance(each.get("type"), str)
            yield from _leaves(each, (*path, each["type"]) if named else path)
    else:
        yield path, value


def status_part(observation: str) -> str | None:
    """`Cluster: status.conditions` for anything within that."""
    found = re.match(r"[^:]+: status\.[^.]+", observation)
    return found[0] if found else None


@dataclass(frozen=True)
class Difference:
    observation: str
    expected: Any
    actual: Any

    @property
    def group(self) -> str:
        return self.observation.partition(": ")[0]

    @property
    def aspect(self) -> str:
        return self.observation.partition(": ")[2]

    def is_surplus(self, aspect: str) -> bool:
        return self.aspect == aspect and (self.actual or 0) > (self.expected or 0)

    @property
    def is_leftover(self) -> bool:
        return self.is_surplus(COUNT) or self.is_surplus(TERMINATING)

    def __str__(self) -> str:
        if self.aspect in (COUNT, TERMINATING, DELETED):
            return f"{self.observation} is {self.actual or 0}, not {self.expected or 0}"
        actual, expected = (json.dumps(each) if each else "unset" for each in (self.actual, self.expected))
        return f"{self.observation} is {actual}, not {expected}"


@dataclass(frozen=True)
class Reference:
    """The expected state after each step. With `masked` as None, only what `states` lists is compared."""

    states: dict[str, State] = field(default_factory=dict)
    masked: dict[str, list[str]] | None = None
    unreliable: Sequence[str] = ()  # parts of a status that are masked at every step, in one kind or in all
    lateness: float = 0  # how long a state may go on changing after the subject has fallen quiet

    @classmethod
    def learn(cls, rehearsals: Sequence[Json]) -> "Reference":
        """Whatever fault-free runs disagree on is masked."""
        runs: list[dict[str, State]] = [each["states"] for each in rehearsals]
        unreliable = sorted({name for each in rehearsals for name in each["unreliable"]})
        masked: dict[str, list[str]] = {}
        steps = [step for step in runs[0] if all(step in run for run in runs)]
        for step in steps:
            states = [run[step] for run in runs]
            names = {name for state in states for name in state}
            masked[step] = sorted(
                name for name in names if any(state.get(name) != states[0].get(name) for state in states)
            )
        return cls(
            {step: runs[0][step] for step in steps},
            masked,
            unreliable,
            max(it["lateness"] for it in rehearsals),
        )

    def differences(self, step: str, actual: State) -> list[Difference]:
        found = [each for each in self._compare(step, actual) if each.aspect != DELETED]
        # When objects are missing or extra, their fields say nothing more.
        miscounted = {each.group for each in found if each.aspect == COUNT}
        return [each for each in found if each.group not in miscounted or each.aspect in (COUNT, TERMINATING)]

    def excess_losses(self, step: str, losses: State) -> list[Difference]:
        return [each for each in self._compare(step, losses) if each.is_surplus(DELETED)]

    def _is_unreliable(self, observation: str) -> bool:
        part = status_part(observation) or ""
        return part in self.unreliable or part.partition(": ")[2] in self.unreliable

    def _compare(self, step: str, actual: State) -> list[Difference]:
        if step not in self.states:
            return []
        expected = self.states[step]
        names = set(expected) if self.masked is None else {*expected, *actual} - set(self.masked[step])
        return [
            Difference(name, expected.get(name), actual.get(name))
            for name in sorted(names)
            if (expected.get(name) or None) != actual.get(name) and not self._is_unreliable(name)
        ]
