"""From fault-free runs to the plans that are worth trying."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from lastrites.explore.plan import FAULT_KINDS, ON_OBJECTS, FaultKind, Plan
from lastrites.explore.state import general, takes_part
from lastrites.history.entries import Call, Entry, Key, Revision, Write, is_canary
from lastrites.kube.kinds import dig
from lastrites.scenario.stage import Stage

_EFFECTS = (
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
    """The plans that every run suggests, taking the kinds of fault in turn so that any budget covers them all."""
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
    actors = {each.name for each in stage.controllers}
    seen: Counter[Plan] = Counter()
    effects: set[tuple[Plan, str, tuple[bool, ...]]] = set()
    for write in entries:
        # Events are sent on the side, and no controller acts on whether they arrive.
        if not isinstance(write, Write) or write.actor not in actors or write.resource == "events":
            continue
        point = point_of(write, step)
        seen[point] += 1
        # Two writes that change the same parts of one object are equivalent. How many there are is a race.
        effect = _effect(stage, write)
        is_first_to_object = not any(each[:2] == (point, write.name) for each in effects)
        if is_first_to_object or (any(effect) and (point, write.name, effect) not in effects):
            effects.add((point, write.name, effect))
            kinds: tuple[FaultKind, ...] = ("fail", "lose-reply", "crash")
            yield from (replace(point, kind=kind, nth=seen[point]) for kind in kinds)


def _effect(stage: Stage, write: Write) -> tuple[bool, ...]:
    kinds = [kind for kind in stage.clusters[write.place].recorder.watches if kind.plural == write.resource]
    revisions = stage.history.revisions(Key(write.place, kinds[0].name, write.name)) if kinds else []
    for before, after in zip([None, *revisions], revisions, strict=False):
        if after.metadata["resourceVersion"] == write.resource_version and not write.subresource:
            # A write that changes nothing is answered with the version of an earlier one.
            if _first_with_version(stage, write):
                return tuple(
                    dig(before and before.object, *path) != dig(after.object, *path) for path in _EFFECTS
                )
    return ()


def _first_with_version(stage: Stage, write: Write) -> bool:
    earlier = stage.history.entries[: write.index]
    return not any(
        isinstance(each, Write)
        and (each.place, each.resource_version) == (write.place, write.resource_version)
        for each in earlier
    )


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
