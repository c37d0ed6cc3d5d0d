"""The objects that stand for a full cluster's machines and disks, and how they are put back as new."""

from contextlib import suppress

from lastrites import timeouts
from lastrites.environment.simulated.simulator import now
from lastrites.errors import LastritesError
from lastrites.kube.api import Api
from lastrites.kube.kinds import (
    CONFIG_MAP,
    NODE,
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    POD,
    STORAGE_CLASS,
    VOLUME_ATTACHMENT,
    Json,
    Kind,
    dig,
)
from lastrites.kube.removal import remove_all, remove_by_force
from lastrites.names import is_scenario_namespace

DRIVER = "csi.lastrites.example"
# Three, in three zones, so that a quorum with anti-affinity fits. No real host has these addresses.
NODES = {f"simulated-{number}": f"192.0.2.{number}" for number in (1, 2, 3)}
HEALTHY = (
    {"type": "Ready", "status": "True"},
    *({"type": f"{each}Pressure", "status": "False"} for each in ("Memory", "Disk", "PID")),
)

_DETACH_SECONDS = 5.0
_ROOM = {"cpu": "256", "memory": "1Ti", "ephemeral-storage": "10Ti", "pods": "1000"}
_CSI_DRIVER = Kind("storage.k8s.io/v1", "CSIDriver", "csidrivers", namespaced=False)
_CSI_NODE = Kind("storage.k8s.io/v1", "CSINode", "csinodes", namespaced=False)


class Hardware:
    def __init__(self, api: Api, kubernetes: str) -> None:
        self._api = api
        self._manifests = [
            _CSI_DRIVER.manifest(DRIVER, spec={"attachRequired": True}),
            STORAGE_CLASS.manifest(
                "standard",  # as in kind, for which many samples are written
                {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
                provisioner=DRIVER,
            ),
            *(
                _CSI_NODE.manifest(name, spec={"drivers": [{"name": DRIVER, "nodeID": name}]})
                for name in NODES
            ),
            *(_node(name, kubernetes) for name in NODES),
        ]
        self._as_new = [_essence(self._create(each)) for each in self._manifests]

    @property
    def has_volumes_attached(self) -> bool:
        on_nodes = (dig(each, "status", "volumesAttached") for each in self._api.items(NODE))
        return bool(self._api.items(VOLUME_ATTACHMENT)) or any(on_nodes)

    def detach_volumes(self, namespace: str) -> None:
        """If a claim goes before its Pod, Kubernetes takes a minute to see that it can detach the volume."""
        if self._api.items(PERSISTENT_VOLUME_CLAIM, namespace):
            with suppress(LastritesError):  # the control plane has a slower way
                self._api.send("DELETE", POD.path(namespace), {"gracePeriodSeconds": 0})
                timeouts.poll(
                    lambda: not self.has_volumes_attached, _DETACH_SECONDS, lambda: "still attached"
                )

    def restore(self) -> None:
        """Undo what a scenario did outside its namespace, and what its clean-up set off."""
        remove_all(self._api, self._leftovers)
        for manifest, as_new in zip(self._manifests, self._as_new, strict=True):
            kind = self._api.kind_of(manifest)
            found = self._api.get(kind, manifest["metadata"]["name"])
            if found is None or _essence(found) != as_new:
                if found:
                    remove_by_force(self._api, kind, found)
                self._create(manifest)

    def _create(self, manifest: Json) -> Json:
        made = self._api.create(manifest)
        if manifest["kind"] != NODE.name:
            return made
        # Admission taints a new Node as not ready, and its controller may not be running yet.
        return self._api.patch(NODE, made["metadata"]["name"], {"spec": {"taints": None}})

    def _leftovers(self) -> list[tuple[Kind, Json]]:
        volumes = [
            each
            for each in self._api.items(PERSISTENT_VOLUME)
            if is_scenario_namespace(dig(each, "spec", "claimRef", "namespace") or "")
        ]
        certificates = [
            each
            for each in self._api.items(CONFIG_MAP, fieldSelector="metadata.name=kube-root-ca.crt")
            if is_scenario_namespace(each["metadata"]["namespace"])
        ]
        return [
            *((VOLUME_ATTACHMENT, each) for each in self._api.items(VOLUME_ATTACHMENT)),
            *((PERSISTENT_VOLUME, each) for each in volumes),
            *((CONFIG_MAP, each) for each in certificates),
        ]


def _essence(found: Json) -> Json:
    """Without what changes by itself."""
    metadata, status = found["metadata"], found.get("status", {})
    return {
        **found,
        "metadata": [metadata.get(each) for each in ("labels", "annotations", "finalizers")],
        "status": [
            status.get("allocatable"),
            status.get("volumesAttached"),
            {each["type"]: each["status"] for each in status.get("conditions", [])},
        ],
    }


def _node(name: str, kubernetes: str) -> Json:
    platform = {"os": "linux", "arch": "amd64"}
    labels = {f"{era}kubernetes.io/{key}": value for key, value in platform.items() for era in ("", "beta.")}
    labels |= {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": name}
    annotations = {
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
        "node.alpha.kubernetes.io/ttl": "0",
    }
    times = {"lastHeartbeatTime": now(), "lastTransitionTime": now()}
    return NODE.manifest(
        name,
        {"labels": labels, "annotations": annotations},
        status={
            "capacity": _ROOM,
            "allocatable": _ROOM,
            "conditions": [each | times for each in HEALTHY],
            "addresses": [{"type": "InternalIP", "address": NODES[name]}],
            "nodeInfo": {
                "kubeletVersion": f"v{kubernetes}",
                "operatingSystem": platform["os"],
                "architecture": platform["arch"],
            },
        },
    )
