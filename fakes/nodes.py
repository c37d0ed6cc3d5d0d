"""Nodes with no machine behind them."""

import threading
from datetime import UTC, datetime

from lastrites import Cluster, Object
from lastrites.environment.control_plane import Capability
from lastrites.environment.simulated.hardware import HEALTHY
from lastrites.errors import LastritesError
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import NODE, Json
from lastrites.kube.leases import LEASE, micro_time
from lastrites.names import OWNER_LABEL

# As a kubelet's. The node lifecycle controller gives up on a Node after at least 40 s without one.
HEARTBEAT_SECONDS = 10.0

_LEASES = "kube-node-lease"
# A DaemonSet that tolerates everything still gets a Pod, but the Node has no room, so it is never bound.
_KEEP_OFF = {"key": "lastrites.example/fake", "effect": "NoSchedule"}


class Nodes:
    def __init__(self, cluster: Cluster) -> None:
        cluster.plane.admit_fake_nodes()
        self._cluster, self._owner = cluster, cluster.run.id
        self._made = 0
        self._alive: list[Object] = []
        if not cluster.plane.can(Capability.SEE_EVERY_WRITE):  # otherwise nothing listens for heartbeats
            self._start_heartbeats()

    def add(self, count: int) -> list[Object]:
        return self._create([self._manifest() for _ in range(count)])

    def add_one(
        self, name: str | None = None, *, labels: dict[str, str] | None = None, provider_id: str | None = None
    ) -> Object:
        return self._create([self._manifest(name, labels, provider_id)])[0]

    def _create(self, manifests: list[Json]) -> list[Object]:
        nodes = self._cluster.create_all(manifests)
        self._alive += nodes
        return nodes

    def _manifest(
        self, name: str | None = None, labels: dict[str, str] | None = None, provider_id: str | None = None
    ) -> Json:
        self._made += 1
        name = self._cluster.unique(name or f"node-{self._made}")
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        times = {"lastHeartbeatTime": now, "lastTransitionTime": now}
        return NODE.manifest(
            name,
            {"labels": labels or {}},
            spec={"providerID": provider_id or f"fake://{name}", "taints": [_KEEP_OFF]},
            status={"conditions": [each | times for each in HEALTHY]},
        )

    def _start_heartbeats(self) -> None:
        run, stopped = self._cluster.run, threading.Event()
        failures: list[LastritesError] = []

        def beat() -> None:
            try:
                while not stopped.wait(HEARTBEAT_SECONDS):
                    for node in list(self._alive):
                        self._renew_lease(node)
            except LastritesError as error:
                failures.append(error)

        def check() -> None:
            if failures:
                raise LastritesError(f"the fake Nodes' heartbeats stopped: {failures[0]}")

        thread = threading.Thread(target=beat, name="heartbeats", daemon=True)
        thread.start()
        run.waiter.health_checks.append(check)
        run.lifetime.callback(self._remove_leases)
        run.lifetime.callback(thread.join)
        run.lifetime.callback(stopped.set)

    def _renew_lease(self, node: Object) -> None:
        api, spec = self._cluster.plane.api, {"holderIdentity": node.name, "renewTime": micro_time()}
        with tolerating(404):
            api.patch(LEASE, node.name, {"spec": spec}, _LEASES)
            return
        if node.exists.holds(self._cluster.history.now):
            # Should the run be killed, the Lease goes when its Node does.
            metadata = {"namespace": _LEASES, "ownerReferences": [node.owner_reference()]}
            api.create(
                LEASE.manifest(node.name, metadata | {"labels": {OWNER_LABEL: self._owner}}, spec=spec)
            )

    def _remove_leases(self) -> None:
        ours = {"labelSelector": f"{OWNER_LABEL}={self._owner}"}
        self._cluster.plane.api.send("DELETE", LEASE.path(_LEASES), query=ours)
