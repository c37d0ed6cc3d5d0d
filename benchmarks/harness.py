"""The harness's own costs, on a cluster that is already running. speed.py runs these as scenarios."""

import json
import os
import statistics
import threading
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import pytest

from lastrites import Cluster, eventually, never
from lastrites.history.conditions import all_of
from lastrites.kube.kinds import CONFIG_MAP, NAMESPACE, Json
from lastrites.plugin.session import ENVIRONMENT
from subjects.cloud_provider import CloudProvider
from subjects.cluster_api import ClusterApi

SIZE = int(os.environ.get("LASTRITES_BENCH_SIZE", "1"))
FIGURES: Json = {}


@pytest.fixture(scope="module", autouse=True)
def _figures() -> Iterator[None]:
    yield
    Path(os.environ["LASTRITES_BENCH_FIGURES"]).write_text(json.dumps(FIGURES))


def test_warm_up(cluster: Cluster) -> None:
    never(cluster.create(CONFIG_MAP.manifest("warm")).gone)


def test_begin() -> None:
    if os.environ.get("LASTRITES_BENCH_MEMORY"):
        tracemalloc.start()
    FIGURES.update(wall=time.monotonic(), cpu=time.process_time())


@pytest.mark.parametrize("number", range(50 * SIZE))
def test_scenarios(cluster: Cluster, number: int) -> None:
    owner = cluster.create(CONFIG_MAP.manifest("owner"))
    dependent = cluster.create(
        CONFIG_MAP.manifest("dependent", {"ownerReferences": [owner.owner_reference()]})
    )
    owner.delete()
    eventually(dependent.gone)


def test_nodes(provider: CloudProvider) -> None:
    test_begin()
    nodes = provider.nodes.add(138 * SIZE)
    service = provider.service()
    eventually(service.sends_traffic_to(*nodes))
    service.delete()
    eventually(service.gone)
    never(service.revived)


def test_machines(capi: ClusterApi) -> None:
    test_begin()
    machine_set = capi.machine_set(replicas=20 * SIZE)
    eventually(machine_set.has_provisioned_machines(20 * SIZE), seconds=600)
    machine_set.delete()
    eventually(
        all_of([machine_set.gone, machine_set.has_machines(0), machine_set.has_no_clones]), seconds=600
    )


def test_end(request: pytest.FixtureRequest) -> None:
    FIGURES.update(wall=time.monotonic() - FIGURES["wall"], cpu=time.process_time() - FIGURES["cpu"])
    FIGURES["bytes"] = tracemalloc.get_traced_memory()[1]
    api = request.config.stash[ENVIRONMENT].plane().api
    assert not api.items(NAMESPACE, labelSelector="lastrites/owner")
    assert not api.items(CONFIG_MAP, labelSelector="lastrites/owner")


def test_latency(cluster: Cluster) -> None:
    """From the sending of a change to the return of a wait, and to the line's arrival on a bare watch."""
    api, namespace = cluster.plane.api, cluster.namespace
    waits: dict[str, list[float]] = {"assertion": [], "bare watch": []}
    timers: list[threading.Timer] = []

    def change_soon(name: str, number: int) -> list[float]:
        sent: list[float] = []

        def change() -> None:
            sent.append(time.perf_counter())
            api.patch(CONFIG_MAP, name, {"data": {"n": str(number)}}, namespace)

        timers.append(threading.Timer(0.01, change))
        timers[-1].start()
        return sent

    # The bare watch goes first, while the harness has no watch of its own that could slow it.
    made = api.create(CONFIG_MAP.manifest("bare", {"namespace": namespace}))
    query = {"watch": "true", "resourceVersion": made["metadata"]["resourceVersion"]}
    watch = api.send("GET", CONFIG_MAP.path(namespace), query=query, stream=True)
    lines = watch.stream(2**16)
    for number in range(200):
        sent = change_soon("bare", number)
        json.loads(next(lines))
        waits["bare watch"].append(time.perf_counter() - sent[0])
    watch.close()

    thing = cluster.create(CONFIG_MAP.manifest("thing"))
    for number in range(200):
        sent = change_soon("thing", number)
        eventually(thing.has("data", "n", value=str(number)))
        waits["assertion"].append(time.perf_counter() - sent[0])
    for timer in timers:
        timer.join()
    FIGURES.update({name: statistics.median(each) for name, each in waits.items()})
