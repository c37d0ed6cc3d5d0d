"""The Pod that a Deployment, a Job or another workload would make."""

import copy
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from lastrites.kube.kinds import CONFIG_MAP, POD, SECRET, Json, Kind, dig, name_and_namespace

CONTROLLER_KINDS = ("Deployment", "StatefulSet", "DaemonSet")  # whose Pods keep running
TASK_KINDS = ("Job", "Pod")  # whose Pods run to their end
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
NO_NODE = {"lastrites.example/no-such-node": "true"}

_SIDECAR = re.compile(r"proxy|sidecar|reloader|exporter|envoy|fluent|otel|vault-agent|\blog(s|ger)?\b")
_MANAGER = re.compile(r"manager|operator|controller|^main$|^app$")
_REFERENCES = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), SECRET),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAP),
}


@dataclass(frozen=True)
class Reference:
    kind: Kind
    name: str
    optional: bool
    fields: Json

    @classmethod
    def within(cls, source: Json) -> "Reference | None":
        """The Secret or ConfigMap that a volume, an `envFrom` or a `valueFrom` names."""
        for field, kind in _REFERENCES.items():
            if found := source.get(field):
                return cls(kind, found.get("secretName") or found["name"], bool(found.get("optional")), found)
        return None


class Pod:
    def __init__(self, workload: Json) -> None:
        self.kind: str = workload["kind"]
        self.workload, self.namespace = name_and_namespace(workload)
        self.title = f"the {self.kind} {self.workload}"
        self.name = f"{self.workload[:60]}-0"
        template = workload if self.kind == "Pod" else dig(workload, "spec", "template") or {}
        self.metadata: Json = template.get("metadata") or {}
        self.spec: Json = template.get("spec") or {}
        self.containers: list[Json] = self.spec.get("containers") or []
        self.init_containers: list[Json] = self.spec.get("initContainers") or []
        self.account: str = (
            self.spec.get("serviceAccountName") or self.spec.get("serviceAccount") or "default"
        )

    def as_object(self) -> Json:
        """It fits no Node, and no workload's controller adopts it."""
        claimed = {mount["name"] for mount, sources in self.mounts(*self.every_container) if sources == [{}]}
        volumes = [*(self.spec.get("volumes") or []), *({"name": each, "emptyDir": {}} for each in claimed)]
        spec = self.spec | {"volumes": volumes, "nodeSelector": NO_NODE, "nodeName": None}
        # A ReplicaSet selects by a hash too, which this lacks.
        labels = self.metadata.get("labels") if self.kind == "Deployment" else None
        metadata = {
            "namespace": self.namespace,
            "labels": labels,
            "annotations": self.metadata.get("annotations"),
        }
        return POD.manifest(self.name, metadata, spec=spec)

    def without(self, names: Collection[str]) -> "Pod":
        """The same, less these containers."""
        fewer = copy.copy(self)
        fewer.containers = [each for each in self.containers if each["name"] not in names]
        fewer.init_containers = [each for each in self.init_containers if each["name"] not in names]
        return fewer

    @property
    def every_container(self) -> list[Json]:
        return [*self.init_containers, *self.containers]

    @property
    def container(self) -> Json:
        """The controller's: the one that kubectl is told to choose, or else the likeliest by its names."""
        chosen = dig(self.metadata, "annotations", DEFAULT_CONTAINER)

        def likelihood(container: Json) -> tuple[bool, ...]:
            name, image = container["name"], str(container.get("image")).rpartition("/")[2]
            is_sidecar = bool(_SIDECAR.search(name) and not _MANAGER.search(name))
            looks = (_MANAGER.search(name), not is_sidecar, name in self.workload, _MANAGER.search(image))
            return name == chosen, name == "manager", *map(bool, looks), not _SIDECAR.search(image)

        return max(self.containers, key=likelihood)

    def mounts(self, *containers: Json) -> Iterator[tuple[Json, list[Json]]]:
        """Each of theirs, with what fills its volume."""
        volumes = {each["name"]: each for each in self.spec.get("volumes") or []}
        for mount in (each for container in containers for each in container.get("volumeMounts") or []):
            volume = volumes.get(mount["name"], {})
            yield mount, dig(volume, "projected", "sources") or [volume]

    @property
    def references(self) -> list[Reference]:
        """What it needs before anything of it can run. An init container may make the rest."""
        return self.references_of(*self.init_containers[:1] or self.containers)

    def references_of(self, *containers: Json) -> list[Reference]:
        sources = [source for _, its in self.mounts(*containers) for source in its]
        for container in containers:
            sources += [each.get("valueFrom") or {} for each in container.get("env") or []]
            sources += container.get("envFrom") or []
        return list(filter(None, map(Reference.within, sources)))

    def is_selected_by(self, service: Json, more_labels: Json | None = None) -> bool:
        selector = dig(service, "spec", "selector") or {}
        labels = (self.metadata.get("labels") or {}) | (more_labels or {})
        return (
            bool(selector)
            and name_and_namespace(service)[1] == self.namespace
            and selector.items() <= labels.items()
        )

    @property
    def ports(self) -> dict[Any, int]:
        """Those that its containers declare, by name or else by number."""
        declared = (each for container in self.every_container for each in container.get("ports") or [])
        return {each.get("name") or each["containerPort"]: each["containerPort"] for each in declared}

    def port(self, number_or_name: Any) -> int | None:
        return self.ports.get(number_or_name) or (
            int(number_or_name) if str(number_or_name).isdigit() else None
        )


def lacks(pod: Pod, reference: Reference) -> str:
    return (
        f"{pod.title} needs the {reference.kind.name} {pod.namespace}/{reference.name}, "
        "which nothing creates. Add a file that has it to the manifests"
    )
