"""The state of a scenario's objects as flat observations, and what fault-free runs say that it should be."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lastrites.environment.simulated.hardware import NODES
from lastrites.errors import BadInput
from lastrites.facts.objects import is_terminating
from lastrites.history.entries import Key, Revision
from lastrites.kube.kinds import Json
from lastrites.names import HOLD, IN_EVERY_NAMESPACE, MAIN_CLUSTER, OUTSIDE
from lastrites.scenario.run import ScenarioRun

COUNT, TERMINATING, DELETED, OWNERS = "count", "terminating", "deleted", "metadata.ownerReferences"
END = "the end"

_STORED_NAME = re.compile(r"(?P<kind>.+?)( \((?P<cluster>.+?)\))?: (?P<aspect>.*)", re.DOTALL)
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


class Group(NamedTuple):
    """Generated names differ from run to run, so objects are compared a kind at a time."""

    kind: str
    cluster: str

    @classmethod
    def of(cls, key: Key) -> "Group":
        return cls("thing" if key.kind == OUTSIDE else key.kind, key.cluster)

    def __str__(self) -> str:
        return self.kind + ("" if self.cluster == MAIN_CLUSTER else f" ({self.cluster})")


class Observation(NamedTuple):
    """Scenarios and journals store it as `Machine: count`, or `Cluster (seed): spec.paused`."""

    group: Group
    aspect: str  # COUNT, TERMINATING, DELETED, or the path of a field

    @classmethod
    def from_stored(cls, name: str) -> "Observation":
        if not (found := _STORED_NAME.fullmatch(name)):
            raise BadInput(f"{name!r} is not of the form `KIND: count` or `KIND: FIELD`")
        return cls(Group(found["kind"], found["cluster"] or MAIN_CLUSTER), found["aspect"])

    @property
    def status_part(self) -> "Observation | None":
        """`status.conditions` for anything within that."""
        path = self.aspect.split(".")
        return self._replace(aspect=".".join(path[:2])) if path[0] == "status" else None

    def __str__(self) -> str:
        return f"{self.group}: {self.aspect}"


State = dict[Observation, Any]  # a count, or a field's value in each object


def stored(state: State) -> Json:
    return {str(observation): value for observation, value in state.items()}


def takes_part(revision: Revision) -> bool:
    """Whether an object belongs to the workload, and not to the harness or the cluster."""
    key = revision.key
    return not (revision.canary or key.is_event or key.is_lease or (key.kind, key.name) in IN_EVERY_NAMESPACE)


def present(run: ScenarioRun) -> list[Revision]:
    return [each for each in run.history.latest() if not each.deleted and takes_part(each)]


def general(run: ScenarioRun, text: str) -> str:
    """The text without what is particular to this run."""
    return _TIME.sub("<time>", _UID.sub("<uid>", text.replace(run.id, "<id>")))


def observe(run: ScenarioRun) -> State:
    counts: dict[Observation, int] = defaultdict(int)
    values: dict[Observation, list[Any]] = defaultdict(list)
    for revision in present(run):
        group, found = Group.of(revision.key), run.redactor.object(revision.object)
        metadata = found["metadata"]
        counts[Observation(group, COUNT)] += 1
        if is_terminating(revision):
            counts[Observation(group, TERMINATING)] += 1
        found["metadata"] = {name: metadata[name] for name in _COMPARED_METADATA if name in metadata} | {
            "finalizers": sorted(set(metadata.get("finalizers", [])) - {HOLD}),
            "ownerReferences": sorted(each["kind"] for each in metadata.get("ownerReferences", [])),
        }
        for path, value in _leaves(found, ()):
            plain = _NODE.sub("<node>", general(run, value)) if isinstance(value, str) else value
            values[Observation(group, general(run, ".".join(path)))].append(plain)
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


@dataclass(frozen=True)
class Difference:
    observation: Observation
    among: State  # all that was expected at that step
    actual: Any

    @property
    def group(self) -> Group:
        return self.observation.group

    @property
    def aspect(self) -> str:
        return self.observation.aspect

    @property
    def expected(self) -> Any:
        return self.among.get(self.observation)

    def remains_in(self, state: State) -> bool:
        return bool((self.expected or None) != state.get(self.observation))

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
    """The expected state after each step. With `masked` as None, only what `states` lists is compared.

    It holds observations by their stored names, since it travels to the workers as JSON.
    """

    states: dict[str, Json] = field(default_factory=dict)
    masked: dict[str, list[str]] | None = None
    unreliable: Sequence[str] = ()  # parts of a status that are masked at every step, in one kind or in all
    lateness: float = 0  # how long a state may go on changing after the subject has fallen quiet

    @classmethod
    def learn(cls, rehearsals: Sequence[Json]) -> "Reference":
        """Whatever fault-free runs disagree on is masked."""
        runs: list[dict[str, Json]] = [each["states"] for each in rehearsals]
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

    def _is_unreliable(self, observation: Observation) -> bool:
        part = observation.status_part
        return part is not None and (str(part) in self.unreliable or part.aspect in self.unreliable)

    def _compare(self, step: str, actual: State) -> list[Difference]:
        if step not in self.states:
            return []
        expected = {Observation.from_stored(name): value for name, value in self.states[step].items()}
        masked = set(self.masked[step] if self.masked else ())
        compared = expected if self.masked is None else expected | actual
        found = (Difference(each, expected, actual.get(each)) for each in sorted(compared, key=str))
        return [
            each
            for each in found
            if each.remains_in(actual)
            and not (str(each.observation) in masked or self._is_unreliable(each.observation))
        ]
