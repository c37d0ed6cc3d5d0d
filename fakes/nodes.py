"""Nodes with no machine behind them."""

from datetime import UTC, datetime

from lastrites import Cluster, Object
from lastrites.kube.kinds import NODE, Json


class Nodes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._made = 0

    def add(self, count: int) -> list[Object]:
        return self._cluster.create_all([self._manifest() for _ in range(count)])

    def add_one(
        self, name: str | None = None, *, labels: dict[str, str] | None = None, provider_id: str | None = None
    ) -> Object:
        return self._cluster.create(self._manifest(name, labels, provider_id))

    def _manifest(
        self, name: str | None = None, labels: dict[str, str] | None = None, provider_id: str | None = None
    ) -> Json:
        self._made += 1
        name = self._cluster.unique(name or f"node-{self._made}")
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now}
        return NODE.manifest(
            name,
            {"labels": labels or {}},
            spec={"providerID": provider_id or f"fake://{name}"},
            status={"conditions": [ready]},
        )
