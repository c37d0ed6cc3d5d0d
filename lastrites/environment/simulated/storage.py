"""A CSI driver with its provisioner and attacher. Its volumes hold no data."""

from lastrites.environment.simulated.hardware import DRIVER
from lastrites.environment.simulated.simulator import Simulator, is_terminating
from lastrites.kube.kinds import (
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    STORAGE_CLASS,
    VOLUME_ATTACHMENT,
    Json,
    Kind,
    dig,
)
from lastrites.names import CSI_DRIVER
from lastrites.proxy.server import INJECTED

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_UNTIL_RECLAIMED = "external-provisioner.volume.kubernetes.io/finalizer"
_UNTIL_DETACHED = f"external-attacher/{DRIVER.replace('.', '-')}"
FINALIZERS = frozenset({_UNTIL_RECLAIMED, _UNTIL_DETACHED})


class SimulatedStorage(Simulator):
    actor = CSI_DRIVER
    steps = ("provision", "attach", "detach", "reclaim")
    follows = (STORAGE_CLASS, VOLUME_ATTACHMENT, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM)

    def waiting_on(self, kind: Kind, changed: Json) -> list[Json]:
        if kind == STORAGE_CLASS:
            return self.all(PERSISTENT_VOLUME_CLAIM)
        return self.all(PERSISTENT_VOLUME) if kind == VOLUME_ATTACHMENT else []

    def reconcile(self, kind: Kind, found: Json) -> None:
        annotations = found["metadata"].get("annotations", {})
        if kind == VOLUME_ATTACHMENT and found["spec"]["attacher"] == DRIVER:
            self._attach_or_detach(found)
        elif kind == PERSISTENT_VOLUME and annotations.get(_PROVISIONED_BY) == DRIVER:
            self._reclaim(found)
        elif kind == PERSISTENT_VOLUME_CLAIM:
            self._provision(found)

    def _provision(self, claim: Json) -> None:
        name = f"pvc-{claim['metadata']['uid']}"
        storage_class = self.get(STORAGE_CLASS, claim["spec"].get("storageClassName", ""))
        has_one = claim["spec"].get("volumeName") or self.get(PERSISTENT_VOLUME, name)
        if storage_class and not has_one and self._is_due(claim, storage_class):
            volume = _volume(name, claim, storage_class)
            self.attempt(
                "provision",
                claim,
                lambda: self.api.create(volume),
                lambda: self.warn(claim, "ProvisioningFailed"),
            )

    def _is_due(self, claim: Json, storage_class: Json) -> bool:
        annotations = claim["metadata"].get("annotations", {})
        if storage_class["provisioner"] != DRIVER or is_terminating(claim):
            return False
        if "volume.kubernetes.io/storage-provisioner" in annotations:
            return True
        # After one conflict, Kubernetes takes up to 15 s to ask. It is sure to, unless a volume may fit.
        name, volumes = storage_class["metadata"]["name"], self.all(PERSISTENT_VOLUME)
        return storage_class["volumeBindingMode"] == "Immediate" and not any(
            each["spec"].get("storageClassName") == name and not dig(each, "spec", "claimRef", "uid")
            for each in volumes
        )

    def _attach_or_detach(self, attachment: Json) -> None:
        def report(status: Json) -> None:
            if status != attachment["status"]:
                self.api.update(attachment | {"status": status}, "status")

        if is_terminating(attachment):
            self.attempt(
                "detach",
                attachment,
                lambda: self._set_finalizer(attachment, _UNTIL_DETACHED, present=False),
                lambda: report(attachment["status"] | {"detachError": {"message": INJECTED}}),
            )
        elif _UNTIL_DETACHED not in attachment["metadata"].get("finalizers", []):
            self._set_finalizer(attachment, _UNTIL_DETACHED, present=True)
        elif not attachment["status"]["attached"]:
            self.attempt(
                "attach",
                attachment,
                lambda: report({"attached": True}),
                lambda: report({"attached": False, "attachError": {"message": INJECTED}}),
            )

    def _reclaim(self, volume: Json) -> None:
        name = volume["metadata"]["name"]
        sources = [each["spec"]["source"] for each in self.all(VOLUME_ATTACHMENT)]

        def reclaim() -> None:
            self.api.delete(PERSISTENT_VOLUME, name, preconditions={"uid": volume["metadata"]["uid"]})

        if volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete":
            self._set_finalizer(volume, _UNTIL_RECLAIMED, present=False)
        elif dig(volume, "status", "phase") == "Released" and {"persistentVolumeName": name} not in sources:
            self.attempt(
                "reclaim",
                volume,
                lambda: (
                    self._set_finalizer(volume, _UNTIL_RECLAIMED, present=False)
                    if is_terminating(volume)
                    else reclaim()
                ),
                lambda: self.warn(volume, "VolumeFailedDelete"),
            )

    def _set_finalizer(self, found: Json, finalizer: str, *, present: bool) -> None:
        old = found["metadata"].get("finalizers", [])
        if (finalizer in old) != present:
            new = [*old, finalizer] if present else [each for each in old if each != finalizer]
            self.api.update(found | {"metadata": found["metadata"] | {"finalizers": new}})


def _volume(name: str, claim: Json, storage_class: Json) -> Json:
    policy, asked = storage_class["reclaimPolicy"], claim["spec"]
    reference = {field: claim["metadata"][field] for field in ("name", "namespace", "uid")}
    return PERSISTENT_VOLUME.manifest(
        name,
        {"annotations": {_PROVISIONED_BY: DRIVER}, "finalizers": [_UNTIL_RECLAIMED] * (policy == "Delete")},
        spec={
            "accessModes": asked["accessModes"],
            "capacity": {"storage": asked["resources"]["requests"]["storage"]},
            "claimRef": {"apiVersion": "v1", "kind": PERSISTENT_VOLUME_CLAIM.name, **reference},
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "persistentVolumeReclaimPolicy": policy,
            "storageClassName": asked["storageClassName"],
            "volumeMode": asked["volumeMode"],
        },
    )
