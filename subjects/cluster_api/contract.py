"""Manifests for either version of Cluster API's own types: v1beta1 up to v1.10, and v1beta2 after."""

from dataclasses import dataclass

from fakes.providers import (
    FAKE_CLUSTER,
    FAKE_CONFIG,
    FAKE_CONFIG_TEMPLATE,
    FAKE_MACHINE,
    FAKE_MACHINE_TEMPLATE,
)
from lastrites import Kind
from lastrites.kube.kinds import Json

MACHINES_CRD = "machines.cluster.x-k8s.io"


@dataclass(frozen=True)
class Contract:
    version: str

    @classmethod
    def of(cls, machines_crd: Json) -> "Contract":
        return cls(next(each["name"] for each in machines_crd["spec"]["versions"] if each["storage"]))

    @property
    def is_v1beta1(self) -> bool:
        return self.version == "v1beta1"

    def kind(self, name: str) -> Kind:
        return Kind(f"cluster.x-k8s.io/{self.version}", name, f"{name.lower()}s")

    def cluster_manifest(self, name: str) -> Json:
        return self.kind("Cluster").manifest(
            name, spec={"infrastructureRef": self._reference(FAKE_CLUSTER, name)}
        )

    def machine_manifest(
        self, name: str, cluster: str, metadata: Json | None = None, node_deletion_seconds: int | None = None
    ) -> Json:
        spec = self._machine_spec(cluster, name, FAKE_MACHINE, FAKE_CONFIG)
        if node_deletion_seconds and self.is_v1beta1:
            spec["nodeDeletionTimeout"] = f"{node_deletion_seconds}s"
        elif node_deletion_seconds:
            spec["deletion"] = {"nodeDeletionTimeoutSeconds": node_deletion_seconds}
        return self.kind("Machine").manifest(name, metadata, spec=spec)

    def group_manifest(self, kind: str, name: str, cluster: str, replicas: int) -> Json:
        """A MachineSet or MachineDeployment, whose templates have its name."""
        labels = {"lastrites.example/group": name}
        template = self._machine_spec(cluster, name, FAKE_MACHINE_TEMPLATE, FAKE_CONFIG_TEMPLATE)
        return self.kind(kind).manifest(
            name,
            spec={
                "clusterName": cluster,
                "replicas": replicas,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": template},
            },
        )

    def _machine_spec(self, cluster: str, name: str, infrastructure: Kind, bootstrap: Kind) -> Json:
        return {
            "clusterName": cluster,
            "infrastructureRef": self._reference(infrastructure, name),
            "bootstrap": {"configRef": self._reference(bootstrap, name)},
        }

    def _reference(self, kind: Kind, name: str) -> Json:
        api = {"apiVersion": kind.api_version} if self.is_v1beta1 else {"apiGroup": kind.group}
        return {**api, "kind": kind.name, "name": name}
