"""The kinds that this suite's scenarios make, and the least that the API server takes for each."""

from lastrites import Kind
from lastrites.kube.kinds import CRD, PERSISTENT_VOLUME_CLAIM, POD, Json

JOB = Kind("batch/v1", "Job", "jobs")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")

CONTAINER = {"name": "main", "image": "never-pulled.invalid/main"}
_STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def pod(name: str, labels: Json | None = None, **spec: object) -> Json:
    return POD.manifest(name, {"labels": labels or {}}, spec={"containers": [CONTAINER], **spec})


def claim(name: str, **spec: object) -> Json:
    return PERSISTENT_VOLUME_CLAIM.manifest(name, spec=_STORAGE | spec)


def job(name: str, pod_spec: Json | None = None, **spec: object) -> Json:
    template = {"spec": pod_spec or {"restartPolicy": "Never", "containers": [CONTAINER]}}
    return JOB.manifest(name, spec={"template": template, **spec})


def stateful_set(name: str, retention: Json | None = None) -> Json:
    """Its one Pod is NAME-0. With a retention policy, that has the claim data-NAME-0."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [CONTAINER]}}
    spec: Json = {"serviceName": name, "selector": {"matchLabels": labels}, "template": template}
    if retention:
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": _STORAGE}]
        spec["persistentVolumeClaimRetentionPolicy"] = retention
    return STATEFUL_SET.manifest(name, spec=spec)


def widgets(group: str) -> tuple[Kind, Json]:
    """A custom kind, and its CRD."""
    kind = Kind(f"{group}.lastrites.example/v1", "Widget", "widgets")
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": kind.plural}}
    return kind, CRD.manifest(f"{kind.plural}.{kind.group}", spec=spec | {"versions": [crd_version("v1")]})


def crd_version(name: str) -> Json:
    schema = {"openAPIV3Schema": {"type": "object"}}
    return {"name": name, "served": True, "storage": name == "v1", "schema": schema}
