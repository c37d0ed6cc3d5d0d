"""Cluster API infrastructure and bootstrap providers that provision at once, for both contracts."""

from dataclasses import dataclass

from lastrites import Cluster, Kind, bundle
from lastrites.history.entries import Entry, Key, Revision
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import Json, dig
from lastrites.kube.manifests import load_manifests
from lastrites.kube.work_queue import WorkQueue

_INFRASTRUCTURE, _BOOTSTRAP = (
    "infrastructure.cluster.x-k8s.io/v1alpha1",
    "bootstrap.cluster.x-k8s.io/v1alpha1",
)
FAKE_CLUSTER = Kind(_INFRASTRUCTURE, "FakeCluster", "fakeclusters")
FAKE_MACHINE = Kind(_INFRASTRUCTURE, "FakeMachine", "fakemachines")
FAKE_MACHINE_TEMPLATE = Kind(_INFRASTRUCTURE, "FakeMachineTemplate", "fakemachinetemplates")
FAKE_CONFIG = Kind(_BOOTSTRAP, "FakeConfig", "fakeconfigs")
FAKE_CONFIG_TEMPLATE = Kind(_BOOTSTRAP, "FakeConfigTemplate", "fakeconfigtemplates")

FINALIZER = "lastrites.example/provider"
NEVER_READY = "lastrites.example/never-ready"  # as an annotation: gets its provider ID, and no further


@dataclass(frozen=True)
class _Provided:
    kind: Kind
    owner: str
    ready_field: str  # under status.initialization, in the v1beta2 contract


_PROVIDED = {
    each.kind.name: each
    for each in (
        _Provided(FAKE_CLUSTER, "Cluster", "provisioned"),
        _Provided(FAKE_MACHINE, "Machine", "provisioned"),
        _Provided(FAKE_CONFIG, "Machine", "dataSecretCreated"),
    )
}


def provider_crds(*contracts: str) -> list[Json]:
    crds = load_manifests(bundle.ROOT / "crds" / "providers.yaml")
    for crd in crds:
        crd["metadata"]["labels"] = {f"cluster.x-k8s.io/{each}": "v1alpha1" for each in contracts}
    return crds


def provider_id(namespace: str, name: str) -> str:
    return f"fake://{namespace}/{name}"


class Providers:
    def __init__(self, cluster: Cluster, contract: str) -> None:
        self._history, self._namespace, self._contract = cluster.history, cluster.namespace, contract
        self._api = cluster.api_for("fake provider")
        self.queue = WorkQueue("the fake provider", self._reconcile)
        cluster.history.listeners.append(self._notice)
        cluster.watch(*(each.kind for each in _PROVIDED.values()))

    def _notice(self, entry: Entry) -> None:
        if (
            isinstance(entry, Revision)
            and entry.key.kind in _PROVIDED
            and entry.key.group == _PROVIDED[entry.key.kind].kind.group
        ):
            self.queue.add(entry.key)

    def _reconcile(self, key: Key) -> None:
        provided, latest = _PROVIDED[key.kind], self._history.revisions(key)[-1]
        metadata, finalizers = latest.metadata, latest.metadata.get("finalizers", [])
        owned = any(owner["kind"] == provided.owner for owner in metadata.get("ownerReferences", []))

        def patch(fields: Json, subresource: str = "") -> None:
            lock = {"resourceVersion": metadata["resourceVersion"]}
            with tolerating(404, 409):  # the revision that we have yet to see will bring us back
                change = {**fields, "metadata": fields.get("metadata", {}) | lock}
                self._api.patch(provided.kind, key.name, change, self._namespace, subresource)

        if latest.deleted:
            return
        if "deletionTimestamp" in metadata:
            if FINALIZER in finalizers:
                patch({"metadata": {"finalizers": [each for each in finalizers if each != FINALIZER]}})
        elif owned and FINALIZER not in finalizers:
            patch(
                {"metadata": {"finalizers": [*finalizers, FINALIZER]}, "spec": self._spec(provided, key.name)}
            )
        elif owned and "status" not in latest.object and not dig(metadata, "annotations", NEVER_READY):
            patch({"status": self._ready_status(provided, key.name)}, "status")

    def _spec(self, provided: _Provided, name: str) -> Json:
        if provided.kind == FAKE_CLUSTER:
            return {"controlPlaneEndpoint": {"host": "workload.invalid", "port": 6443}}
        return {"providerID": provider_id(self._namespace, name)} if provided.kind == FAKE_MACHINE else {}

    def _ready_status(self, provided: _Provided, name: str) -> Json:
        ready: Json = (
            {"ready": True}
            if self._contract == "v1beta1"
            else {"initialization": {provided.ready_field: True}}
        )
        return ready | ({"dataSecretName": name} if provided.kind == FAKE_CONFIG else {})
