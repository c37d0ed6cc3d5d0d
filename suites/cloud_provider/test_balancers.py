"""Other ways in which a balancer and its Service drift apart."""

import pytest

from lastrites import Steps, eventually, known_bug, let_time_pass, never, provoked
from subjects.cloud_provider import RESYNC_SECONDS, CloudProvider

UPSTREAM = "https://github.com/kubernetes/kubernetes"


@known_bug(
    f"{UPSTREAM}/issues/100846",
    seen=["0.30.14", "0.33.2", "0.36.3", "0.37.4"],
    symptom="The cloud is asked to update a load balancer while it is being asked to delete it.",
    workaround="None is known. A cloud provider must tolerate both calls at once.",
)
def test_balancer_is_not_updated_while_it_is_deleted(provider: CloudProvider, step: Steps) -> None:
    """The cloud must not be asked to update a balancer that it is being asked to delete."""
    cloud = provider.cloud
    with step("a LoadBalancer Service is provisioned"):
        node = provider.nodes.add_one()
        service = provider.service()
        eventually(service.sends_traffic_to(node))

    with step("it is deleted, and the cloud is slow to delete the balancer"):
        deletion = cloud.hold("EnsureLoadBalancerDeleted", service)
        service.delete()
        eventually(deletion.fired)

    with step("a Node joins before the deletion ends"):
        updated = cloud.called("UpdateLoadBalancer", service, since=service.deleted_at)
        provider.nodes.add_one()
        provoked(updated)
        deletion.release()
        eventually(service.gone)

    with step("the balancer was not updated"):
        never(updated, symptom=updated & ~cloud.called("EnsureLoadBalancerDeleted", service, answered=True))


@known_bug(
    f"{UPSTREAM}/pull/125225",
    affects=["<0.31"],
    seen=["0.30.14"],
    passed=["0.33.2", "0.36.3", "0.37.4"],
    symptom="After a port is added to a Service whose balancer has a hostname, its status keeps the old "
    "ports.",
    workaround="Read the ports from the Service's spec, or clear its status and restart the manager.",
)
def test_port_changes_reach_the_service_status(provider: CloudProvider, step: Steps) -> None:
    """The ports in a Service's status must follow the cloud's answer."""
    with step("the cloud gives a Service a hostname with ports"):
        provider.cloud.gives_hostnames = True
        service = provider.service()
        eventually(service.reports_ports(80))

    with step("a port is added"):
        before = provider.cluster.history.now
        service.patch({"spec": {"ports": [{"name": "http", "port": 80}, {"name": "https", "port": 443}]}})

    with step("the status follows"):
        answered = provider.cloud.called("EnsureLoadBalancer", service, since=before, answered=True)
        eventually(service.reports_ports(80, 443), symptom=answered & service.reports_ports(80))


@known_bug(
    f"{UPSTREAM}/pull/131085",
    affects=["<0.34"],
    seen=["0.30.14", "0.33.2"],
    passed=["0.34.0", "0.36.3", "0.37.4"],
    symptom="A Node whose label exclude-from-external-load-balancers says false gets no traffic.",
    workaround="Remove the label from the Node.",
)
def test_node_labelled_exclude_false_is_included(provider: CloudProvider, step: Steps) -> None:
    """A Node whose exclusion label says "false" must be a back end."""
    with step('one Node has the exclusion label with the value "false", and a later one has none'):
        labelled = provider.nodes.add_one(
            labels={"node.kubernetes.io/exclude-from-external-load-balancers": "false"}
        )
        later = provider.nodes.add_one()

    with step("a Service's balancer has both as back ends"):
        service = provider.service()
        eventually(
            service.sends_traffic_to(labelled, later),
            symptom=service.sends_traffic_to(later) & ~service.sends_traffic_to(labelled),
        )


@pytest.mark.slow
@known_bug(
    f"{UPSTREAM}/issues/136316",
    seen=["0.30.14", "0.33.2", "0.36.3", "0.37.4"],
    symptom="A Service whose address was wiped from its status never gets it back, although its balancer "
    "exists.",
    workaround="Change one of the Service's annotations, or restart the manager.",
)
def test_cleared_balancer_status_is_restored(provider: CloudProvider, step: Steps) -> None:
    """A Service whose address is wiped must have it back by the next resync."""
    with step("a LoadBalancer Service is provisioned"):
        service = provider.service()

    with step("its address is cleared, and a resync comes"):
        before = provider.cluster.history.now
        service.patch({"status": {"loadBalancer": {"ingress": None}}}, "status")
        let_time_pass(RESYNC_SECONDS + 2, "a resync has come")

    with step("the address is back"):
        asked = provider.cloud.called("EnsureLoadBalancer", service, since=before)
        eventually(service.has_address, symptom=service.balancer.exists & ~service.has_address & ~asked)
