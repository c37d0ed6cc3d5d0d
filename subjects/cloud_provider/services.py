"""LoadBalancer Services, in the words of a bug report."""

from typing import Any

from fakes.cloud import Cloud
from lastrites import Condition, Object
from lastrites.history.conditions import occurred
from lastrites.history.entries import Revision
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import Json, dig

CLEANUP_FINALIZER = "service.kubernetes.io/load-balancer-cleanup"


class Service(Object):
    cloud: Cloud
    deleted_at = 0  # the moment

    def delete(self, **options: Any) -> None:
        self.deleted_at = self.cluster.history.now
        super().delete(**options)

    @property
    def balancer(self) -> Tracked:
        return self.cloud.balancer(self)

    @property
    def has_address(self) -> Condition:
        return self.has("status", "loadBalancer", "ingress")

    @property
    def provisioned(self) -> Condition:
        # Events are written apart from the rest, so a late one could pass for a revival.
        return self.has_address & self.balancer.exists & self.event("EnsuredLoadBalancer")

    @property
    def cleaned_up(self) -> Condition:
        """The controller has finished with it, and only the other finalizer keeps it."""
        return self.terminating & ~self.has_finalizer(CLEANUP_FINALIZER) & self.balancer.gone

    @property
    def revived(self) -> Condition:
        """Since its deletion, the controller has treated it as a Service that needs a balancer."""
        ensured = self.event("EnsuringLoadBalancer", since=self.deleted_at)
        return self.write_refused("no new finalizers can be added") | ensured

    @property
    def finalizer_refused(self) -> Condition:
        return self.write_refused("no new finalizers can be added") & self.event("SyncLoadBalancerFailed")

    def balancer_made_since(self, moment: int) -> Condition:
        key = self.balancer.key
        return occurred(
            self.cluster.history,
            f"{key} was made again",
            lambda entry: isinstance(entry, Revision) and entry.key == key and not entry.deleted,
            since=moment,
        )

    def sends_traffic_to(self, *nodes: Object) -> Condition:
        names = {node.name for node in nodes}
        return self.balancer.where(
            f"has {nodes[0] if len(nodes) == 1 else f'all {len(nodes)} Nodes'} as a back end",
            lambda found: names <= set(found["backends"]),
            lambda found: f"its back ends are {', '.join(found['backends'][:5]) or 'none'}",
        )

    def reports_ports(self, *ports: int) -> Condition:
        def actual(found: Json) -> list[int]:
            ingress = dig(found, "status", "loadBalancer", "ingress") or []
            return [port["port"] for each in ingress for port in each.get("ports", [])]

        return self.where(
            f"reports the ports {list(ports)}",
            lambda found: actual(found) == list(ports),
            lambda found: f"its status has the ports {actual(found)}",
        )
