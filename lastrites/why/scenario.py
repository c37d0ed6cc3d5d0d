"""The same explanation for a scenario, from its history alone: no request is made."""

from collections.abc import Iterator

from lastrites.history.entries import is_canary
from lastrites.kube.kinds import EVENT, dig
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.stage import Stage
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item, type_of
from lastrites.why.tree import Tree
from lastrites.why.words import known_bugs, root_causes, tidy

_MOST_TREES = 3


def explain_scenario(stage: Stage) -> list[str]:
    """Empty if nothing is terminating."""
    lines: list[str] = []
    for place, cluster in stage.clusters.items():
        said = list(_explain(_inventory(cluster)))
        lines += [f"On the {place}:", *said] if said and place != "cluster" else said
    return list(tidy(lines, stage.redactor))


def _inventory(cluster: Cluster) -> Inventory:
    inventory, kinds = Inventory(), {kind.name: kind for kind in list(cluster.recorder.watches)}
    # Of a cluster-wide kind, the history has only the scenario's own objects.
    inventory.complete = {type_of(kind.group, kind.name) for kind in kinds.values() if kind.namespaced}
    events = []
    for revision in cluster.history.latest():
        kind = kinds.get(revision.key.kind)
        if revision.key.place != cluster.plane.place or kind is None or is_canary(revision):
            continue
        if kind == EVENT:
            events.append(revision.object)
        elif revision.deleted:
            inventory.absent.add(revision.metadata["uid"])
        else:
            inventory.add(Item.of(kind, revision.metadata)).learn(revision.object)
    for event in events:
        item = inventory.items.get(dig(event, "involvedObject", "uid"))
        if item and item.deleted_at and event.get("type") == "Warning":
            item.note(event)
    return inventory


def _explain(inventory: Inventory) -> Iterator[str]:
    diagnosis = Diagnosis(inventory, inventory.terminating)
    awaited = {each for hold in diagnosis.holds.values() for each in hold.waits_for}
    tops = [item for item in diagnosis.targets if item not in awaited] or diagnosis.causes
    for item in tops[:_MOST_TREES]:
        yield from Tree(diagnosis, item, now=None).lines()
    if len(tops) > _MOST_TREES:
        yield f"… and {len(tops) - _MOST_TREES} more that are terminating"
    yield from root_causes(diagnosis)
    yield from known_bugs(diagnosis)
