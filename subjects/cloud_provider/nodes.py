"""Nodes as the manager's node, node-lifecycle and route controllers see them."""

from collections.abc import Callable
from dataclasses import dataclass

from fakes.cloud import Cloud
from fakes.cloud.instances import State
from lastrites import Cluster, Condition, Object
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import NODE, Json, dig

POD_NETWORK = "198.18.0.0/16"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"


class Node(Object):
    """It exists once it has registered. Its instance is there before."""

    def __init__(self, cluster: Cluster, cloud: Cloud, name: str, number: int) -> None:
        super().__init__(cluster, NODE, name)
        self._create, self._cloud = cluster.create, cloud
        self._pod_range = POD_NETWORK.replace(".0.0/16", f".{number}.0/24")

    def register(self, *, initialized: bool = True, labels: dict[str, str] | None = None) -> None:
        """As its kubelet would. One that is not initialized has the taint, and no provider ID."""
        taint = {"key": UNINITIALIZED, "value": "true", "effect": "NoSchedule"}
        spec = {"providerID": f"fake://{self.name}"} if initialized else {"taints": [taint]}
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        self._create(NODE.manifest(self.name, {"labels": labels or {}}, spec=spec, status=status))

    def report(self, condition: str, status: str, reason: str = "") -> None:
        others = [each for each in self.latest["status"]["conditions"] if each["type"] != condition]
        changed = {"type": condition, "status": status, "reason": reason}
        self.patch({"status": {"conditions": [*others, changed]}}, "status")

    def give_pod_range(self) -> None:
        self._cloud.require("route", f"{self} is given a Pod range")
        self.patch({"spec": {"podCIDR": self._pod_range, "podCIDRs": [self._pod_range]}})

    def set_instance(self, state: State) -> None:
        """Unless the instance runs, the Node stops being Ready too."""
        self._cloud.require("node-lifecycle", f"the instance of {self} is {state}")
        self._cloud.instances.set_state(self.name, state)
        self.report("Ready", "True" if state == "running" else "Unknown")

    def set_provider_id(self, *, known: bool) -> None:
        """Whether the cloud has one to give."""
        self._cloud.require("node", f"the cloud changes its answer about {self}")
        self._cloud.instances.set_provider_id(self.name, known=known)

    @property
    def route(self) -> Tracked:
        self._cloud.require("route", f"the scenario looks at the route to {self}")
        return self._cloud.routes.to(self.name, self._pod_range)

    @property
    def initialized(self) -> Condition:
        return self.where(f"has lost the taint {UNINITIALIZED}", lambda found: not _has(found, UNINITIALIZED))

    def has_taint(self, key: str) -> Condition:
        return self.where(f"has the taint {key}", lambda found: _has(found, key))

    def has_network(self, reason: str) -> Condition:
        def actual(found: Json) -> str:
            condition = _condition(found, "NetworkUnavailable")
            return f"NetworkUnavailable={condition.get('status')}, for the reason {condition.get('reason')}"

        wanted = f"NetworkUnavailable=False, for the reason {reason}"
        return self.where(f"has {wanted}", lambda found: actual(found) == wanted, actual)


@dataclass(frozen=True)
class NodeController:
    """One of the manager's that runs only where a scenario asks for it."""

    flags: tuple[str, ...]  # {period} is how often it looks at every Node
    canary: Callable[[Node], Condition]
    work: str  # what a Node has that is this controller's business
    has_work: Callable[[Json], object]


# A canary must not make the service controller update the scenario's balancers.
_NO_BACK_END = {"node.kubernetes.io/exclude-from-external-load-balancers": "true"}


def _is_initialized(node: Node) -> Condition:
    node.register(initialized=False, labels=_NO_BACK_END)
    return node.initialized


def _goes_with_its_instance(node: Node) -> Condition:
    node.register(labels=_NO_BACK_END)
    node.set_instance("terminated")
    return node.gone


def _is_routed(node: Node) -> Condition:
    node.register(labels=_NO_BACK_END)
    node.give_pod_range()
    return node.has_network("RouteCreated")


NODE_CONTROLLERS = {
    "node": NodeController(
        ("--controllers=cloud-node",),
        _is_initialized,
        f"the taint {UNINITIALIZED}",
        lambda found: _has(found, UNINITIALIZED),
    ),
    "node-lifecycle": NodeController(
        ("--controllers=cloud-node-lifecycle", "--node-monitor-period={period}"),
        _goes_with_its_instance,
        f"no condition Ready=True, or the taint {SHUTDOWN}",
        lambda found: _condition(found, "Ready").get("status") != "True" or _has(found, SHUTDOWN),
    ),
    "route": NodeController(
        (
            "--controllers=route",
            "--allocate-node-cidrs",
            f"--cluster-cidr={POD_NETWORK}",
            "--route-reconciliation-period={period}",
        ),
        _is_routed,
        "a Pod range",
        lambda found: dig(found, "spec", "podCIDR"),
    ),
}


def _has(node: Json, taint: str) -> bool:
    return any(each["key"] == taint for each in dig(node, "spec", "taints") or [])


def _condition(node: Json, name: str) -> Json:
    return next((each for each in dig(node, "status", "conditions") or [] if each["type"] == name), {})
