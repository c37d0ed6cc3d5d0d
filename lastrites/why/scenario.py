"""The same explanation for a scenario, from its history alone: no request is made."""

from collections.abc import Iterator

from lastrites.facts.objects import is_terminating
from lastrites.facts.refusals import standing_refusals
from lastrites.history.entries import Revision
from lastrites.kube.kinds import NAMESPACE
from lastrites.names import MAIN_CLUSTER, SCENARIO
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.run import ScenarioRun
from lastrites.why.causes.finalizers import known
from lastrites.why.causes.reports import TOO_LATE_TO_ADD
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item, type_of
from lastrites.why.tree import Tree
from lastrites.why.words import known_bugs, root_causes, tidy
from lastrites.why.writes import Answer

_MOST_TREES, _MOST_REFUSALS = 3, 3


def explain_scenario(run: ScenarioRun) -> list[str]:
    """Empty if nothing is terminating."""
    lines: list[str] = []
    for name in run.clusters.recorders:
        said = list(_explain(_inventory(Cluster(run, name))))
        lines += [f"On the {name}:", *said] if said and name != MAIN_CLUSTER else said
    return list(tidy(lines, run.redactor))


def _inventory(cluster: Cluster) -> Inventory:
    inventory, recorder = Inventory(), cluster.recorder
    # Of a cluster-scoped kind, the history has only the scenario's own objects.
    inventory.complete = {type_of(kind.group, kind.name) for kind in recorder.kinds if kind.namespaced}
    events = []
    for revision in cluster.history.latest():
        if revision.key.cluster != cluster.plane.name or revision.canary:
            continue
        if revision.key.is_event:
            events.append(revision.object)
        elif revision.deleted:
            inventory.absent.add(revision.metadata["uid"])
            if recorder.kind_of(revision.key) == NAMESPACE:
                inventory.gone_namespaces.add(revision.key.name)
        else:
            inventory.add(Item.of(recorder.kind_of(revision.key), revision.metadata)).learn(revision.object)
    for event in events:
        inventory.note_event(event)
    _note_refusals(inventory, cluster)
    return inventory


def _note_refusals(inventory: Inventory, cluster: Cluster) -> None:
    """Give each terminating object the refusals that were the last word, on it or since its deletion."""
    history, deleted_at = cluster.history, dict[str, int]()  # the entry's index, by UID
    for entry in list(history.entries):
        if isinstance(entry, Revision) and is_terminating(entry):
            deleted_at.setdefault(entry.uid, entry.index)
    for write in (each.last for each in reversed(standing_refusals(history))):
        if write.cluster != cluster.plane.name or write.actor == SCENARIO or TOO_LATE_TO_ADD in write.message:
            continue
        found = inventory.named(type_of(write.group, write.kind), write.namespace, write.name)
        written = [found] if found else []
        tied = [*written, *(owner for each in written for owner in inventory.owners(each))]
        request = f"{write.verb} of " + "/".join(
            filter(None, (write.resource, write.name, write.subresource))
        )
        for item in inventory.terminating:
            is_subjects = write.actor not in cluster.plane.builtin_actors and any(
                not known(name).program and managers != [SCENARIO]
                for name, managers in item.finalizers.items()
            )
            if item in written or ((item in tied or is_subjects) and write.index > deleted_at[item.uid]):
                answers = inventory.answers.setdefault(item, [])
                answers.append(Answer(write.code, write.message, write.actor, request, item in tied))
                answers.sort(key=lambda each: not each.concerns_it)
                del answers[_MOST_REFUSALS:]


def _explain(inventory: Inventory) -> Iterator[str]:
    diagnosis = Diagnosis(inventory, inventory.terminating)
    awaited = {each for hold in diagnosis.holds.values() for each in hold.waits_for}
    tops = [item for item in diagnosis.targets if item not in awaited] or diagnosis.causes
    for item in tops[:_MOST_TREES]:
        yield from Tree(diagnosis, item, now=None).lines()
    if len(tops) > _MOST_TREES:
        yield f"… and {len(tops) - _MOST_TREES} more that are terminating"
    yield from root_causes(diagnosis, advise=False)  # the cluster is gone by the time that this is read
    yield from known_bugs(diagnosis)
