"""The diagnosis grows linearly, whatever the shape of the graph. Work is counted, not timed."""

import sys
import tracemalloc
from datetime import UTC, datetime

import pytest

from lastrites.kube.kinds import CONFIG_MAP, NAMESPACE
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.document import document
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.words import explanation, listing

NOW = datetime(2030, 1, 1, tzinfo=UTC)

# The owners of object `n` of `size`.
SHAPES = {
    "chain": lambda n, size: [n - 1] if n else [],
    "ring": lambda n, size: [(n - 1) % size],
    "star": lambda n, size: [0] if n else [],
    "ladder": lambda n, size: [each for each in (n - 1, n - 2) if each >= 0],
    "many rings": lambda n, size: [n ^ 1],
    "one with every owner": lambda n, size: range(size - 1) if n == size - 1 else [],
}


def inventory_of(shape, size):
    """A terminating namespace of objects that all block their owners, the first of which is paused."""
    inventory, deleted = Inventory(), {"deletionTimestamp": "2029-01-01T00:00:00Z"}
    inventory.add(Item.of(NAMESPACE, {"name": "big", "uid": "namespace", **deleted}))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "blockOwnerDeletion": True}
    for n in range(size):
        owners = [owner | {"name": f"o{each}", "uid": f"{each}"} for each in SHAPES[shape](n, size)]
        metadata = {"name": f"o{n}", "namespace": "big", "uid": f"{n}", "ownerReferences": owners, **deleted}
        marks = {"annotations": {"paused": ""}} if n == 0 and shape != "ring" else {}
        inventory.add(Item.of(CONFIG_MAP, metadata | marks | {"finalizers": ["foregroundDeletion"]}))
    return inventory


def tell_all(shape, size):
    inventory = inventory_of(shape, size)
    everything = Diagnosis(inventory, inventory.terminating)
    told = [*document(everything, NOW), *listing(everything, NOW, "")]
    return [*told, *explanation(Diagnosis(inventory, [inventory.items["namespace"]]), NOW)]


def cost(shape, size):
    """Lines of Python that were run, and the most bytes that were held."""
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    previous = sys.gettrace()
    tracemalloc.start()
    sys.settrace(count)
    try:
        tell_all(shape, size)
        return lines, tracemalloc.get_traced_memory()[1]
    finally:
        sys.settrace(previous)
        tracemalloc.stop()


@pytest.mark.parametrize("shape", SHAPES)
def test_five_times_the_objects_cost_five_times_as_much(shape):
    tell_all(shape, 2)  # what is loaded once is not growth
    (few_lines, few_bytes), (lines, held) = cost(shape, 100), cost(shape, 500)
    assert lines / few_lines < 5.5
    assert held / few_bytes < 7  # tables grow in steps


def test_a_ring_of_50000_overflows_nothing_and_is_told_in_a_page():
    inventory = inventory_of("ring", 50_000)
    lines = list(explanation(Diagnosis(inventory, [inventory.items["0"]]), NOW))
    assert "  it waits for itself, by way of ConfigMap/o1: a cycle of 50000 objects" in lines
    assert len(lines) < 60


def test_the_cause_at_the_end_of_a_long_chain_is_found():
    inventory = inventory_of("chain", 5_000)
    diagnosis = Diagnosis(inventory, [inventory.items["1"]])
    assert [str(each) for each in diagnosis.causes] == ["ConfigMap/o4999"]
    assert diagnosis.cause_of[inventory.items["1"]].name == "o4999"
