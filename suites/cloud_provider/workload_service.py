"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

from lastrites import Steps, eventually
from subjects.cloud_provider import CloudProvider


def service(provider: CloudProvider, step: Steps) -> None:
    """A LoadBalancer Service is created, gains a back end and is deleted."""
    with step("a LoadBalancer Service is provisioned"):
        first = provider.nodes.add_one()
        service = provider.service()
        eventually(service.sends_traffic_to(first))

    with step("a Node joins"):
        eventually(service.sends_traffic_to(first, provider.nodes.add_one()))

    with step("the Service is deleted"):
        service.delete()
        eventually(service.gone & service.balancer.gone)
