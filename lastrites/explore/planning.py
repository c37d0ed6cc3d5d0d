"""From fault-free runs to the plans that are worth trying."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

from lastrites.explore.plan import FAULT_KINDS, ON_OBJECTS, ON_WRITES, Plan
from lastrites.explore.state import general, takes_part
from lastrites.history.entries import Call, Entry, Key, Revision, Write, is_canary
from lastrites.kube.kinds import dig
from lastrites.scenario.stage import Stage

Effect = tuple[tuple[str, ...], ...]

_PARTS = (
    ("metadata", "deletionTimestamp"),
    ("metadata", "finalizers"),
    ("metadata", "ownerReferences"),
    ("metadata", "labels"),
    ("metadata", "annotations"),
    ("spec",),
    ("data",),
)


def openings(stage: Stage, steps: dict[str, range]) -> list[Plan]:
    """Every plan that one fault-free run suggests. `steps` gives the entries of each step."""
    found: list[Plan] = []
    for step, span in steps.items():
        entries = [each for each in stage.history.entries[span.start : span.stop] if not is_canary(each)]
        found += [
            *_at_writes(stage, step, entries),
            *_at_watches(stage, step, entries),
            *_at_calls(step, entries),
        ]
    return [*found, *_at_objects(stage, steps)]


def choose(runs: Sequence[Sequence[Plan]], kinds: Collection[str], seed: int) -> list[Plan]:
    """The plans that every run suggests. The kinds of fault take turns, so any budget covers them all."""
    stable = set(runs[0]).intersection(*runs)
    # An object whose name differs between runs can be known only as the first of its kind.
    runs = [[each if each in stable else replace(each, name="") for each in run] for run in runs]
    agreed = set(runs[0]).intersection(*runs)
    piles = [
        sorted((each for each in agreed if each.kind == kind), key=repr)
        for kind in FAULT_KINDS
        if kind in kinds
    ]
    for pile in piles:
        random.Random(seed).shuffle(pile)
        # Creates go first: repeating one is not harmless, and a finding's slow replays should start early.
        pile.sort(key=lambda each: each.verb != "POST" and each.fields != "apply")
    return [plan for layer in zip_longest(*piles) for plan in layer if plan]


def point_of(write: Write, step: str) -> Plan:
    """A plan for the first write of the step that is like this one."""
    return Plan(
        "fail",
        step,
        write.method,
        write.resource,
        write.subresource,
        write.fields,
        1,
        write.actor,
        write.place,
    )


def _at_writes(stage: Stage, step: str, entries: list[Entry]) -> Iterator[Plan]:
    """Writes that change the same parts of one object are equivalent, and how many there are is a race."""
    actors = {each.name for each in stage.controllers}
    seen: Counter[Plan] = Counter()
    effects: dict[tuple[Plan, str], set[Effect]] = defaultdict(set)
    for write in entries:
        if not isinstance(write, Write) or write.actor not in actors:
            continue
        point, revisions = point_of(write, step), _revisions(stage, write)
        seen[point] += 1
        if not revisions or not takes_part(revisions[0]):
            continue
        earlier, effect = effects[point, write.name], _effect(revisions, write)
        if not earlier or (effect and effect not in earlier):
            earlier.add(effect)
            yield from (replace(point, kind=kind, nth=seen[point]) for kind in ON_WRITES)


def _revisions(stage: Stage, write: Write) -> list[Revision]:
    kinds = [each for each in stage.clusters[write.place].recorder.watches if each.plural == write.resource]
    return [
        each for kind in kinds for each in stage.history.revisions(Key(write.place, kind.name, write.name))
    ]


def _effect(revisions: list[Revision], write: Write) -> Effect:
    """What changed, for an update. A patch says so itself."""
    if write.verb == "update":
        for before, after in pairwise(revisions):
            if after.metadata["resourceVersion"] == write.resource_version:
                return tuple(path for path in _PARTS if dig(before.object, *path) != dig(after.object, *path))
    return ()


def _at_watches(stage: Stage, step: str, entries: list[Entry]) -> Iterator[Plan]:
    changed = {each.key[:2] for each in entries if isinstance(each, Revision) and takes_part(each)}
    for place, cluster in stage.clusters.items():
        for controller in stage.controllers:
            watched = cluster.plane.proxy.watched_by(controller.name)
            for kind in cluster.recorder.watches:
                if kind.plural in watched and (place, kind.name) in changed:
                    yield Plan("stale-watch", step, "GET", kind.plural, actor=controller.name, place=place)


def _at_calls(step: str, entries: list[Entry]) -> Iterator[Plan]:
    seen: Counter[str] = Counter()
    made: set[tuple[str, Key]] = set()
    for call in entries:
        if isinstance(call, Call) and call.phase == "arrived":
            seen[call.method] += 1
            if (call.method, call.about) not in made:
                made.add((call.method, call.about))
                yield Plan("fail-call", step, call.method, nth=seen[call.method], place=call.place)
                yield Plan("hold-call", step, call.method, nth=seen[call.method], place=call.place)


def _at_objects(stage: Stage, steps: dict[str, range]) -> Iterator[Plan]:
    """Each object is struck once, when the most is at stake: after the step that leaves the most objects."""
    history = stage.history
    ever = [each for each in history.latest() if takes_part(each) and each.key.place in stage.clusters]
    alive: dict[str, list[Revision]] = defaultdict(list)
    for step, span in steps.items():
        for last in ever:
            then = history.revision_at(last.key, span.stop)
            if then and not then.deleted and "deletionTimestamp" not in then.metadata:
                alive[step].append(last)
    struck: set[tuple[str, ...]] = set()
    for step in sorted(alive, key=lambda step: -len(alive[step])):
        for last in alive[step]:
            place, kind, name = last.key.place, last.key.kind, general(stage, last.key.name)
            # node-1 and node-2 play the same part.
            if (role := (place, kind, re.sub(r"\d+", "", name))) not in struck:
                struck.add(role)
                for fault in FAULT_KINDS:
                    if fault in ON_OBJECTS and (last.deleted or fault != "hold-restart"):
                        yield Plan(fault, step, resource=kind, place=place, name=name)
