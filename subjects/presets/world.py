"""What a preset scenario works with."""

import os
from collections.abc import Iterable

from fakes.presets import CLEANUP_FINALIZER, CLUSTER, MARK, PRESET, PRESET_NAME, USES_PRESET_LABEL
from lastrites import Cluster, Condition, Controller, Object, eventually
from lastrites.errors import NotApplicable
from lastrites.kube.kinds import Json
from lastrites.scenario.conditions import all_of
from lastrites.scenario.objects import HOLD
from subjects.presets.controllers import Controllers

TOPOLOGIES = ("shared", "standalone")


class UserCluster(Object):
    """KKP's Cluster object."""

    @property
    def marked(self) -> Condition:
        return self.has("metadata", "annotations", MARK, value="deleted").meaning(f"{self} is marked {MARK}")

    @property
    def unmarked(self) -> Condition:
        return self.has("metadata", "annotations", MARK, value=None).meaning(f"{self} is not marked")


class Presets:
    def __init__(self, seeds: dict[str, Cluster], controllers: Controllers) -> None:
        self.seeds, self.master = seeds, seeds["shared"]
        self.controllers, self.synchronizer = controllers, controllers.synchronizer
        for seed in seeds.values():
            seed.watch(PRESET, CLUSTER)

    def seed(self, topology: str) -> Cluster:
        """The `shared` seed is the master itself. The `standalone` one has an API server of its own."""
        if topology not in self.seeds:
            raise NotApplicable("it needs a standalone seed: give --seed-kubeconfig")
        return self.seeds[topology]

    def create(self, name: str = "credentials") -> Object:
        """A Preset on the master, once every seed has it if the synchronizer is running."""
        preset = self.master.create(preset_manifest(self.master.unique(name)))
        if self.synchronizer.running:
            eventually(self.synchronized(preset))
        return preset

    def copy(self, preset: Object, topology: str) -> Object:
        return self.seed(topology).object(PRESET, preset.name)

    def synchronized(self, preset: Object) -> Condition:
        return preset.has_finalizer(CLEANUP_FINALIZER) & all_of(
            self.copy(preset, each).live for each in self.seeds
        )

    def link(
        self,
        preset: Object,
        topology: str,
        name: str = "linked",
        *,
        labels: dict[str, str] | None = None,
        annotations: dict[str, str] | None = None,
    ) -> UserCluster:
        """A Cluster that takes its credentials from the Preset. `labels` replace the usual one."""
        seed = self.seed(topology)
        metadata = {
            "labels": {USES_PRESET_LABEL: "true"} if labels is None else labels,
            "annotations": {PRESET_NAME: preset.name, **(annotations or {})},
        }
        return UserCluster.of(seed.create(cluster_manifest(seed.unique(name), metadata)))

    def stop(self) -> None:
        for controller in self.controllers:
            controller.stop()

    def start(self) -> None:
        start_together(self.controllers)

    def canary(self, name: str) -> Condition:
        """Of those that run, the synchronizer must take up a Preset and each other mark a Cluster."""
        signs = []
        if self.synchronizer.running:
            signs.append(self.synchronized(self.master.create(preset_manifest(name))))
        for topology, seed in self.seeds.items():
            if self.controllers.seeds[seed.plane.place].running:
                held = seed.create(preset_manifest(f"{name}-{topology}", {"finalizers": [HOLD]}))
                signs.append(self.link(held, topology, name).marked)
                held.delete()
        return all_of(signs)


def start_together(controllers: Iterable[Controller]) -> None:
    for controller in controllers:
        controller.launch()
    for controller in controllers:
        controller.await_ready()


def preset_manifest(name: str, metadata: Json | None = None) -> Json:
    account = {"domain": "fake-domain", "username": "fake-username", "password": "fake-password"}
    return PRESET.manifest(name, metadata, spec={"openstack": account})


def cluster_manifest(name: str, metadata: Json) -> Json:
    network = {
        "dnsDomain": "cluster.local",
        "proxyMode": "ipvs",
        "pods": {"cidrBlocks": ["172.25.0.0/16"]},
        "services": {"cidrBlocks": ["10.240.16.0/20"]},
    }
    spec = {
        "humanReadableName": name,
        "version": os.environ.get("LASTRITES_KKP_VERSION", "1.30.0"),
        "exposeStrategy": "NodePort",
        "cloud": {
            "dc": os.environ.get("LASTRITES_KKP_DATACENTER", "lastrites"),
            "providerName": "bringyourown",
        },
        "clusterNetwork": network,
        # Or a real KKP would start a control plane for it.
        "pause": True,
        "pauseReason": "made by lastrites, and needs no control plane",
    }
    return CLUSTER.manifest(name, metadata, spec=spec)
