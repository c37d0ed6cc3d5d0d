"""Control planes whose controllers are not ours to start: kind's, and an existing cluster's."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path

from lastrites import timeouts
from lastrites.environment.control_plane import ControlPlane, stored_kind
from lastrites.environment.existing.fenced_api import FencedApi
from lastrites.environment.existing.ownership import named
from lastrites.environment.existing.remote import RemoteCluster
from lastrites.errors import BadInput, LastritesError, NotApplicable
from lastrites.kube.kinds import (
    API_SERVICE,
    CLUSTER_ROLE,
    CRD,
    NAMESPACE,
    NODE,
    Json,
    Kind,
    dig,
    name_and_namespace,
)
from lastrites.names import NAMESPACE_PREFIX, NOBODY, OWNER_LABEL, SET_UP

_NOBODY = {
    "apiVersion": NAMESPACE.api_version,
    "kind": NAMESPACE.name,
    "name": f"{NAMESPACE_PREFIX}nobody",
    "uid": NOBODY,
}
_POLL_SECONDS = 0.1
_RUNS_THERE = ("Deployment", "StatefulSet", "DaemonSet")


class RemoteControlPlane(ControlPlane):
    def __init__(self, name: str, folder: Path, remote: RemoteCluster) -> None:
        super().__init__(name, folder)
        self._remote, self.kubeconfig, self.webhook_host = remote, remote.kubeconfig, remote.webhook_host
        self._canary_kind: Kind | None = (
            CLUSTER_ROLE  # None while the collector has CRDs to find, and no canary
        )
        self._collector_is_ready = False
        self._fence, self._ownership = remote.fence, remote.ownership
        self._collector_failure: LastritesError | None = None

    def start(self) -> None:
        self._connect(self._remote.connection, FencedApi(self._remote.connection, self._fence))
        self.proxy.fence = self._fence

    def check(self) -> None:
        self._remote.check()
        super().check()

    def check_routes(self) -> None:
        if refusal := self._fence.unrouted.get(self._fence.subject):
            raise LastritesError(refusal)

    def may_remove(self, found: Json) -> bool:
        return self._ownership.is_ours(found) and not self._ownership.others_inside(found)

    def objection_to(self, manifest: Json) -> str | None:
        if (
            manifest["kind"] == API_SERVICE.name
            and dig(manifest, "spec", "service")
            and not self._fence.disposable
        ):
            return "whenever its server is down, no namespace in the cluster can go. --disposable allows that"
        return None

    def admit_fake_nodes(self) -> None:
        if not self._fence.disposable and (real := self._ownership.foreign(NODE)):
            raise NotApplicable(
                f"it would make fake Nodes beside real ones ({named(real)}): --disposable allows that"
            )

    def admit_balancers(self) -> None:
        if self._fence.disposable:
            return
        if hosted := [each for each in self._ownership.foreign(NODE) if _is_in_a_cloud(each)]:
            raise NotApplicable(
                f"it makes LoadBalancer Services, for which the cloud of {named(hosted)} may make real "
                "balancers: --disposable allows that"
            )

    def install(self, manifest: Json) -> None:
        old = self.api.get(self.api.kind_of(manifest), *name_and_namespace(manifest))
        if old and not self._ownership.is_ours(old):
            raise BadInput(f"refusing to replace {named([old])} in {self._remote}: it is not lastrites' own")
        if objection := self.objection_to(manifest):
            raise NotApplicable(f"it needs {named([manifest])}, and {objection}")
        super().install(manifest)
        if manifest["kind"] in _RUNS_THERE:
            self._fence.homes.add(name_and_namespace(manifest)[1])

    def uninstall(self, manifest: Json) -> None:
        old = self.api.get(self.api.kind_of(manifest), *name_and_namespace(manifest))
        if old and self._ownership.is_ours(old):
            super().uninstall(manifest)

    def _expect_new_kinds(self) -> None:
        self._canary_kind, self._collector_is_ready = None, False

    def start_builtin_controllers(self) -> None:
        """The collector looks for new kinds every 30 s. Once it knows this one, it knows all before it."""
        if self._canary_kind is None:
            crd = _canary_crd()
            self.install(crd)
            self._await_served(crd)
            self._canary_kind = stored_kind(crd)

    def await_builtin_controllers(self) -> None:
        if not self._collector_is_ready:
            self.start_builtin_controllers()
            assert self._canary_kind
            self.await_collected([self._canary_kind.manifest(f"lastrites-canary-{secrets.token_hex(4)}")])
            self._collector_is_ready = True

    def await_collected(self, samples: Sequence[Json]) -> None:
        if self._collector_failure:  # one long wait is enough
            raise self._collector_failure
        orphaned = {"labels": {OWNER_LABEL: SET_UP}, "ownerReferences": [_NOBODY]}
        left = [self.api.create(each | {"metadata": each["metadata"] | orphaned}) for each in samples]

        def exists(sample: Json) -> object:
            metadata = sample["metadata"]
            return self.api.get(self.api.kind_of(sample), metadata["name"], metadata.get("namespace", ""))

        def collected() -> bool:
            time.sleep(_POLL_SECONDS)
            left[:] = filter(exists, left)
            return not left

        def complaint() -> str:
            self._collector_failure = LastritesError(f"the garbage collector of {self._remote} does not work")
            return f"the garbage collector has not removed {named(left)}, whose owner does not exist"

        timeouts.poll(collected, timeouts.CONTROL_PLANE_START, complaint)


def _is_in_a_cloud(node: Json) -> bool:
    return not (dig(node, "spec", "providerID") or "kind:").startswith("kind:")


def _canary_crd() -> Json:
    # The collector may remember an earlier run's kind, so each has a new one.
    group = f"c{secrets.token_hex(4)}.lastrites.example"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": "Canary", "plural": "canaries"}
    return CRD.manifest(
        f"canaries.{group}", spec={"group": group, "scope": "Cluster", "names": names, "versions": [version]}
    )
