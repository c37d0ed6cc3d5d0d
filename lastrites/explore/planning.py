"""From fault-free runs to the plans that are worth trying."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product, zip_longest

from lastrites.explore.actors import controllers, workload_writes
from lastrites.explore.moments import moments, spec_of
from lastrites.explore.plan import (
    CHOICES,
    CRASHES,
    MOMENTS,
    ON_CALLS,
    ON_OBJECTS,
    ON_WRITES,
    Plan,
    PlannedFault,
)
from lastrites.explore.state import Group, general, takes_part
from lastrites.facts.objects import is_live
from lastrites.history.entries import Call, Entry, Key, Revision, Write
from lastrites.kube.kinds import Kind, dig
from lastrites.names import OUTSIDE, SIMULATORS
from lastrites.scenario.run import ScenarioRun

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


def first_faults(run: ScenarioRun, steps: dict[str, range]) -> list[PlannedFault]:
    """Every fault that one fault-free run suggests. `steps` gives the entries of each step."""
    found: list[PlannedFault] = []
    deletes = [each for each in workload_writes(run, "delete") if not each.canary]
    building = _while_building(run, deletes)
    for step, span in steps.items():
        entries = _entries(run, span)
        for write, point in _write_points(run, step, entries):
            at_write = [replace(point, kind=kind) for kind in ON_WRITES]
            found += at_write
            if write.index in building:
                found += [replace(point, kind="delete-after"), *_then_delete(at_write)]
        others = [*_at_watches(run, step, entries), *_at_calls(run, step, entries)]
        found += [*others, *_then_delete(others if span.stop - 1 in building else [])]
    for fault in (*_rewinds(run, steps), *_at_objects(run, steps)):
        found.append(fault)
        then = (run.history.revision_at(each.key, steps[fault.step].stop) for each in deletes)
        # The other faults on objects end in a deletion already.
        if fault.kind not in ("remove", "hold-restart") and any(each and is_live(each) for each in then):
            found += _then_delete([fault])
    return found


def _then_delete(faults: list[PlannedFault]) -> list[PlannedFault]:
    return [replace(each, then_delete=True) for each in faults]


def second_faults(run: ScenarioRun, first: PlannedFault, step: str, recovery: range) -> list[PlannedFault]:
    """Those that the recovery from a first fault suggests."""
    entries = [each for each in _entries(run, recovery) if not (isinstance(each, Write) and each.fault)]
    # While a fault is restarting the subject, another could not.
    restarts = first.kind in (*CRASHES, "rewind", "hold-restart")
    kinds = [kind for kind in ON_WRITES if not (restarts and kind in CRASHES)]
    at_writes = [
        replace(point, kind=kind) for _, point in _write_points(run, step, entries) for kind in kinds
    ]
    return [*at_writes, *(each for each in _at_calls(run, step, entries) if each.kind == "fail-call")]


def agreed(runs: Sequence[Sequence[PlannedFault]]) -> set[PlannedFault]:
    """The faults that every run suggests."""
    stable = set(runs[0]).intersection(*runs)
    # An object whose name differs between runs can be known only as the first of its kind.
    runs = [[each if each in stable else replace(each, name="") for each in run] for run in runs]
    return set(runs[0]).intersection(*runs)


def in_order(plans: Iterable[Plan], kinds: Collection[str], seed: int) -> list[Plan]:
    """The kinds of fault take turns, so any budget covers them all."""
    # Creates go first: repeating one is not harmless, and a finding's slow replays should start early.
    ranked = sorted(
        set(plans), key=lambda it: (it[-1].verb != "POST" and it[-1].fields != "apply", digest(it, seed))
    )
    piles = [[each for each in ranked if each[-1].choice == kind] for kind in CHOICES if kind in kinds]
    return [plan for layer in zip_longest(*piles) for plan in layer if plan]


def digest(plan: Plan, seed: int = 0) -> int:
    """A number that depends on no other plan, so one that comes and goes with a race moves no other."""
    return int.from_bytes(hashlib.sha256(repr((seed, plan.as_json())).encode()).digest())


def point_of(write: Write, step: str) -> PlannedFault:
    """A fault at the first write of the step that is like this one."""
    target = (write.method, write.resource, write.subresource, write.fields)
    return PlannedFault("fail", step, *target, 1, write.actor, write.cluster)


def _entries(run: ScenarioRun, span: range) -> list[Entry]:
    return [each for each in run.history.entries[span.start : span.stop] if not each.canary]


def _while_building(run: ScenarioRun, deletes: list[Write]) -> range:
    """From the creation of something that the workload deletes, until its first deletion."""
    keys = {each.key for each in deletes}
    creates = [each for each in workload_writes(run, "create") if each.key in keys]
    return range(creates[0].index, deletes[0].index) if creates else range(0)


def _write_points(run: ScenarioRun, step: str, entries: list[Entry]) -> Iterator[tuple[Write, PlannedFault]]:
    """Writes that change the same parts of one object are equivalent, and how many there are is a race."""
    actors = controllers(run)
    seen: Counter[PlannedFault] = Counter()
    effects: dict[tuple[PlannedFault, str], set[Effect]] = defaultdict(set)
    for write in entries:
        if not isinstance(write, Write) or write.actor not in actors:
            continue
        point, revisions = point_of(write, step), run.history.revisions(write.key)
        seen[point] += 1
        if not revisions or not takes_part(revisions[0]):
            continue
        earlier, effect = effects[point, write.name], _effect(revisions, write)
        if not earlier or (effect and effect not in earlier):
            earlier.add(effect)
            yield write, replace(point, nth=seen[point])


def _effect(revisions: list[Revision], write: Write) -> Effect:
    """What changed, for an update. A patch says so itself."""
    if write.verb == "update":
        for before, after in pairwise(revisions):
            if after.metadata["resourceVersion"] == write.resource_version:
                return tuple(path for path in _PARTS if dig(before.object, *path) != dig(after.object, *path))
    return ()


def _watches(run: ScenarioRun) -> Iterator[tuple[str, str, Kind]]:
    """Which controller watches which recorded kind, and in which cluster."""
    for (cluster, recorder), actor in product(run.clusters.recorders.items(), controllers(run)):
        watched = recorder.plane.proxy.watched_by(actor)
        yield from ((actor, cluster, kind) for kind in recorder.kinds if kind.plural in watched)


def _at_watches(run: ScenarioRun, step: str, entries: list[Entry]) -> Iterator[PlannedFault]:
    changed = {
        (each.key.cluster, each.key.kind)
        for each in entries
        if isinstance(each, Revision) and takes_part(each)
    }
    for actor, cluster, kind in _watches(run):
        if (cluster, kind.name) in changed:
            yield PlannedFault("stale-watch", step, "GET", kind.plural, actor=actor, place=cluster)
            yield PlannedFault("miss", step, "GET", kind.plural, actor=actor, place=cluster)


def _rewinds(run: ScenarioRun, steps: dict[str, range]) -> Iterator[PlannedFault]:
    """To each moment, from each later state of its object: gone, replaced, or with another spec."""
    for (actor, cluster, kind), moment in product(_watches(run), MOMENTS):
        for nth, then in enumerate(moments(run.history, cluster, kind.name, moment), 1):
            seen = [_fate_of(run, then, then.index + 1), *(["gone", "replaced"] if moment == "spec" else [])]
            for step, span in steps.items():
                if span.stop > then.index and (fate := _fate_of(run, then, span.stop)) not in seen:
                    seen.append(fate)
                    yield PlannedFault(
                        "rewind", step, resource=kind.name, nth=nth, actor=actor, place=cluster, moment=moment
                    )


def _fate_of(run: ScenarioRun, then: Revision, moment: int) -> object:
    """An object with a generated name is replaced by a newer one of its kind."""
    history = run.history
    if (now := history.revision_at(then.key, moment)) and not now.deleted:
        return now.uid, spec_of(now)
    alike = (
        each.key for each in history.latest() if Group.of(each.key) == Group.of(then.key) and takes_part(each)
    )
    newer = (history.revision_at(key, moment) for key in alike if not history.revision_at(key, then.index))
    return "replaced" if any(each and is_live(each) for each in newer) else "gone"


def _at_calls(run: ScenarioRun, step: str, entries: list[Entry]) -> Iterator[PlannedFault]:
    """Calls of one method and path are equivalent. Of a protocol that we cannot read, none are."""
    seen: Counter[tuple[str, str]] = Counter()
    made: set[tuple[object, ...]] = set()
    for call in entries:
        if isinstance(call, Call) and call.phase == "arrived" and is_the_subjects_work(run, call):
            seen[call.server, call.method] += 1
            nth, is_outside = seen[call.server, call.method], call.server == OUTSIDE
            is_opaque = is_outside and call.effect == "unknown"
            if (alike := (call.method, call.about, call.path, is_opaque and nth)) not in made:
                made.add(alike)
                for kind in ON_CALLS:
                    if kind != "lose-call-reply" or (is_outside and call.may_write):
                        yield PlannedFault(kind, step, call.method, nth=nth, place=call.server)


def is_the_subjects_work(run: ScenarioRun, call: Call) -> bool:
    """A simulator's step is not: when a Pod fails, the outcome rightly differs. Nor is a canary's call."""
    by_its_path = replace(call, about=call.about._replace(name=call.path))
    return call.server not in SIMULATORS and not run.history.canaries.include(by_its_path)


def _at_objects(run: ScenarioRun, steps: dict[str, range]) -> Iterator[PlannedFault]:
    """Each object is struck once, when the most is at stake: after the step that leaves the most objects."""
    history, spared = run.history, _made_by_the_cluster(run)
    ever = [
        each for each in history.latest() if takes_part(each) and each.key.cluster in run.clusters.recorders
    ]
    alive: dict[str, list[Revision]] = defaultdict(list)
    for (step, span), last in product(steps.items(), ever):
        if (then := history.revision_at(last.key, span.stop)) and is_live(then) and last.key not in spared:
            alive[step].append(last)
    struck: set[tuple[str, ...]] = set()
    for step in sorted(alive, key=lambda step: -len(alive[step])):
        for last in alive[step]:
            cluster, kind, name = last.key.cluster, last.key.kind, general(run, last.key.name)
            # node-1 and node-2 play the same part.
            if (role := (cluster, kind, re.sub(r"\d+", "", name))) not in struck:
                struck.add(role)
                for fault in ON_OBJECTS:
                    if last.deleted or fault != "hold-restart":
                        yield PlannedFault(fault, step, resource=kind, place=cluster, name=name)


def _made_by_the_cluster(run: ScenarioRun) -> set[Key]:
    """A fault on a Deployment's Pods would test Kubernetes, and not the subject."""
    builtin = {actor for each in run.clusters.recorders.values() for actor in each.plane.builtin_actors}
    others = builtin - set(controllers(run))
    creates = (each for each in run.history.entries if isinstance(each, Write) and each.verb == "create")
    return {each.key for each in creates if each.actor in others and not each.subresource}
