"""A Node, its instance and its route must agree."""

import pytest

from lastrites import Steps, eventually, known_bug, never
from subjects.cloud_provider import CloudProvider
from subjects.cloud_provider.nodes import SHUTDOWN

UPSTREAM = "https://github.com/kubernetes/kubernetes"
pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/pull/123713",
    affects=["<0.30"],
    seen=["0.29.3"],
    passed=["0.30.14", "0.33.2", "0.36.3", "0.37.4"],
    symptom="A new Node loses its uninitialized taint although it has no provider ID, and never gets one.",
    workaround="Set the Node's spec.providerID by hand, or start its kubelet with --provider-id.",
)
def test_node_stays_tainted_without_a_provider_id(provider: CloudProvider, step: Steps) -> None:
    """A Node must not count as initialized until the cloud has given it a provider ID."""
    with step("a Node registers, and the cloud has addresses for it but no provider ID"):
        provider.start_controllers("node")
        node = provider.node()
        node.set_provider_id(known=False)
        node.register(initialized=False)
        eventually(provider.cloud.called("InstanceMetadata", node, answered=True))

    with step("it keeps its taint"):
        never(node.initialized, symptom=node.initialized & ~node.has("spec", "providerID"))

    with step("the cloud finds the provider ID, and the Node is initialized"):
        node.set_provider_id(known=True)
        node.annotate("lastrites.example/note", "the controller need not wait out its back-off")
        eventually(node.initialized & node.has("spec", "providerID"))


@known_bug(
    f"{UPSTREAM}/pull/136561",
    affects=["<0.36"],
    seen=["0.29.3", "0.30.14", "0.33.2"],
    passed=["0.36.3", "0.37.4"],
    symptom="A Node's NetworkUnavailable condition keeps another component's reason after its route is made, "
    "so nothing shows that the route is there.",
    workaround="Remove the condition from the Node's status. The route controller then writes its own.",
)
def test_route_controller_replaces_a_foreign_reason(provider: CloudProvider, step: Steps) -> None:
    """Once a Node has its route, its NetworkUnavailable condition must say so."""
    with step("a network plugin says that a Node's network is available"):
        provider.start_controllers("route")
        node = provider.node()
        node.register()
        node.report("NetworkUnavailable", "False", "PluginIsUp")

    with step("the Node is given a Pod range, and gets a route"):
        node.give_pod_range()
        eventually(node.route.exists)

    with step("the reason becomes RouteCreated"):
        eventually(node.has_network("RouteCreated"), symptom=node.has_network("PluginIsUp"))


def test_node_and_route_go_with_their_instance(provider: CloudProvider, step: Steps) -> None:
    """A Node outlasts a shutdown of its instance. When the instance goes, so do the Node and its route."""
    with step("a Node is initialized, and has a route"):
        provider.start_controllers("node", "node-lifecycle", "route")
        node = provider.node()
        node.register(initialized=False)
        node.give_pod_range()
        eventually(node.initialized & node.has("status", "addresses") & node.has_network("RouteCreated"))

    with step("its instance shuts down, one question about it fails, and the Node is only tainted"):
        outage = provider.cloud.fail("InstanceExists", node)
        node.set_instance("shut down")
        eventually(outage.fired & node.has_taint(SHUTDOWN))
        never(node.gone | node.route.gone)

    with step("the instance is terminated, the first delete of the route fails, and both go"):
        outage = provider.cloud.fail("DeleteRoute", node)
        node.set_instance("terminated")
        eventually(outage.fired & node.gone & node.route.gone)
