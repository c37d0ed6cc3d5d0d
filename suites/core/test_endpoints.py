"""A Service or its Endpoints is created again, and gets no EndpointSlice."""

import pytest

from lastrites import (
    Cluster,
    Condition,
    ControllerManager,
    Kind,
    Object,
    Steps,
    eventually,
    known_bug,
    provoked,
    settle,
)
from lastrites.kube.kinds import SERVICE, Json
from suites.core import manifests
from suites.core.common import RACED, UPSTREAM, dependents, is_owned_by, with_control

pytestmark = [pytest.mark.extended, pytest.mark.full_cluster]

ENDPOINTS = Kind("v1", "Endpoints", "endpoints")
SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
PORTS = [{"port": 80}]
LABELS = {"app": "web"}


@known_bug(
    f"{UPSTREAM}/issues/141592",
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="A Service that is deleted and created again while its Pods change gets no EndpointSlice, "
    "and so no traffic.",
    workaround="Restart the controller manager, or delete the Service and wait a few seconds before you "
    "create it.",
)
@with_control
def test_recreated_service_gets_an_endpointslice(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """A Service must get an EndpointSlice, whatever was under way for an earlier Service of its name."""
    with step("a Service gets a second Pod, and the reply to the update of its slice is slow"):
        manifest = SERVICE.manifest("web", spec={"selector": LABELS, "ports": PORTS})
        eventually(cluster.create(manifests.pod("one", LABELS)).has_condition("Ready"))
        old = cluster.create(manifest)
        eventually(slice_lists(cluster, old, 1))
        update = cluster.hold_reply("update", SLICE)
        eventually(cluster.create(manifests.pod("two", LABELS)).has_condition("Ready") & update.fired)
        if not raced:
            update.release()
            settle()

    with step("the Service is deleted and created again"):
        old.delete()
        eventually(dependents(cluster, old, 0, SLICE))
        new = cluster.create(manifest)
        eventually(controller_manager.caught_up(SERVICE.manifest("any", spec={"ports": PORTS})))
        eventually(controller_manager.caught_up(SLICE.manifest("any", addressType="IPv4", endpoints=[])))
        update.release()

    with step("the new Service gets a slice with both Pods"):
        is_known = cluster.object(ENDPOINTS, "web").has("subsets")
        eventually(slice_lists(cluster, new, 2), symptom=dependents(cluster, new, 0, SLICE) & is_known)


@known_bug(
    f"{UPSTREAM}/issues/125354",
    affects=["<1.31"],
    seen=["1.29.4", "1.30.3"],
    passed=["1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="Endpoints that are created again unchanged while the controller manager is down lose their "
    "EndpointSlice.",
    workaround="Change the Endpoints in any way, such as with an annotation.",
)
@with_control
def test_recreated_endpoints_are_mirrored_after_a_restart(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """Hand-made Endpoints must have an EndpointSlice, even if earlier ones had the same addresses."""
    with step("a Service without a selector has Endpoints, which are mirrored"):
        old = mirrored_endpoints(cluster, "external")

    with step("they are created again while the controller manager is down; in the control, changed"):
        controller_manager.stop()
        old.delete()
        new = cluster.create(endpoints("external", "192.0.2.10" if raced else "192.0.2.11"))

    with step("the mirroring controller looks at them before the collector deletes the old slice"):
        collection = cluster.hold_request("delete", SLICE, times=None)
        controller_manager.start()
        provoked(collection.fired | slice_lists(cluster, new, 1))  # a fixed one may reuse the slice
        mirrored_endpoints(cluster, "later")
        settle()
        collection.release()

    with step("the new Endpoints have a slice"):
        no_slice = dependents(cluster, old, 0, SLICE) & dependents(cluster, new, 0, SLICE)
        eventually(slice_lists(cluster, new, 1) & dependents(cluster, old, 0, SLICE), symptom=no_slice)


def endpoints(name: str, address: str) -> Json:
    return ENDPOINTS.manifest(name, subsets=[{"addresses": [{"ip": address}], "ports": PORTS}])


def mirrored_endpoints(cluster: Cluster, name: str) -> Object:
    cluster.create(SERVICE.manifest(name, spec={"ports": PORTS}))
    made = cluster.create(endpoints(name, "192.0.2.10"))
    eventually(slice_lists(cluster, made, 1))
    return made


def slice_lists(cluster: Cluster, owner: Object, addresses: int) -> Condition:
    def fits(found: Json) -> bool:
        return is_owned_by(owner, found) and len(found.get("endpoints") or []) == addresses

    return cluster.count(SLICE, 1, f"that {owner} owns, with {addresses} addresses,", fits)
