"""The Pod that a Deployment would make."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lastrites.kube.kinds import CONFIG_MAP, SECRET, Json, Kind, dig, name_and_namespace

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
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
    def __init__(self, deployment: Json) -> None:
        self.deployment, self.namespace = name_and_namespace(deployment)
        self.name = f"{self.deployment[:60]}-0"
        self.metadata: Json = dig(deployment, "spec", "template", "metadata") or {}
        self.spec: Json = dig(deployment, "spec", "template", "spec") or {}
        self.account: str = (
            self.spec.get("serviceAccountName") or self.spec.get("serviceAccount") or "default"
        )

    @property
    def container(self) -> Json:
        """The one that kubectl would choose, unless kubebuilder's `manager` follows a sidecar."""
        named = {each.get("name"): each for each in self.spec["containers"]}
        chosen = named.get(dig(self.metadata, "annotations", _DEFAULT_CONTAINER)) or named.get("manager")
        found: Json = chosen or self.spec["containers"][0]
        return found

    @property
    def other_containers(self) -> list[str]:
        every = [*self.spec.get("initContainers", []), *self.spec["containers"]]
        return [each["name"] for each in every if each is not self.container]

    @property
    def arguments(self) -> list[str]:
        """Flags that were written into `command` are no part of the entry point."""
        after_program = (self.container.get("command") or [])[1:]
        flags = after_program if after_program and str(after_program[0]).startswith("--") else []
        return [str(each) for each in (*flags, *(self.container.get("args") or []))]

    @property
    def mounts(self) -> Iterator[tuple[Json, list[Json]]]:
        """Each of the container's, with what fills its volume."""
        volumes = {each["name"]: each for each in self.spec.get("volumes") or []}
        for mount in self.container.get("volumeMounts") or []:
            volume = volumes.get(mount["name"], {})
            yield mount, dig(volume, "projected", "sources") or [volume]

    @property
    def references(self) -> list[Reference]:
        sources = [each.get("valueFrom") or {} for each in self.container.get("env") or []]
        sources += self.container.get("envFrom") or []
        sources += [source for _, its in self.mounts for source in its]
        return list(filter(None, map(Reference.within, sources)))

    def is_selected_by(self, service: Json) -> bool:
        selector = dig(service, "spec", "selector") or {}
        labels = self.metadata.get("labels") or {}
        return (
            bool(selector)
            and name_and_namespace(service)[1] == self.namespace
            and selector.items() <= labels.items()
        )

    def port(self, number_or_name: Any) -> int:
        named = {each.get("name"): each["containerPort"] for each in self.container.get("ports") or []}
        return int(named.get(number_or_name, number_or_name))
