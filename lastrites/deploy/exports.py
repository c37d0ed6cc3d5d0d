"""The output of `kubectl get -o yaml`, as the object that its author once wrote."""

import copy
import json
from collections.abc import Collection
from typing import Any

from lastrites.kube.kinds import Json, dig
from lastrites.kube.manifests import Manifest

_WRITTEN = ("name", "generateName", "labels", "annotations", "finalizers")
_ADDED_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Notes that the work has been done, which a controller would believe.
_PROGRESS = ("/last-handled-configuration", "/bind-completed", "/bound-by-controller", "/selected-node")


def as_new(manifest: Manifest, keeping: Collection[str] = ()) -> Manifest:
    """`keeping` may have `namespace` and `status`."""
    written = manifest["metadata"]
    new = {key: value for key, value in manifest.items() if key != "status" or (key in keeping and value)}
    new["metadata"] = {key: value for key, value in written.items() if key in (*_WRITTEN, *keeping)}
    if any(map(written.get, _ADDED_BY_THE_SERVER)):
        new = copy.deepcopy(new)
        _forget_controllers(new["metadata"])
        _forget_allocations(new)
    new["metadata"] = {key: value for key, value in new["metadata"].items() if value}
    return Manifest(new, manifest.origin)


def _forget_controllers(metadata: Json) -> None:
    """A controller that finds its finalizer in place is never seen to add it too late, or not at all."""
    annotations = metadata.get("annotations") or {}
    try:
        applied = dig(json.loads(annotations.pop(_LAST_APPLIED, "{}")), "metadata", "finalizers")
    except (TypeError, ValueError):
        applied = None
    metadata["finalizers"] = applied
    metadata["annotations"] = {key: each for key, each in annotations.items() if not key.endswith(_PROGRESS)}


def _forget_allocations(found: Json) -> None:
    """What the other cluster chose for it."""
    spec = found.get("spec")
    match found["apiVersion"], found["kind"]:
        case "v1", "Service":
            _drop(spec, "healthCheckNodePort", "ipFamilies")
            if dig(spec, "clusterIP") != "None":
                _drop(spec, "clusterIP", "clusterIPs")
            for port in dig(spec, "ports") or ():
                _drop(port, "nodePort")
        case "v1", "PersistentVolumeClaim":
            _drop(spec, "volumeName")
        case "v1", "Pod":
            _drop(spec, "nodeName")
        case "batch/v1", "Job" if not dig(spec, "manualSelector"):
            _drop(spec, "selector")
            names = [
                f"{at}{name}"
                for at in ("", "batch.kubernetes.io/")
                for name in ("controller-uid", "job-name")
            ]
            for each in (found, dig(spec, "template")):
                _drop(dig(each, "metadata", "labels"), *names)


def _drop(table: Any, *keys: str) -> None:
    for key in keys if isinstance(table, dict) else ():
        table.pop(key, None)
