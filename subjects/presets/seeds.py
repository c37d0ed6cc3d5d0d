"""What a preset scenario works with."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from fakes.presets import CLEANUP_FINALIZER, CLUSTER, MARK, PRESET, PRESET_NAME, USES_PRESET_LABEL
from lastrites import Cluster, Condition, Installation, Object, eventually
from lastrites.deploy.controller import Controller
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.conditions import all_of
from lastrites.kube.api import Refused
from lastrites.kube.kinds import Json
from lastrites.names import HOLD
from subjects.presets.build import SEED, SEED_CONTROLLERS, SYNCHRONIZER

TOPOLOGIES = ("shared", "standalone")
_WHAT_KKP_NEEDS = (
    "A full KKP accepts a Cluster only with LASTRITES_KKP_PROJECT set to a Project's id, "
    "LASTRITES_KKP_VERSION to a version that it offers, and LASTRITES_KKP_DATACENTER and "
    "LASTRITES_KKP_SEED_DATACENTER to a bringyourown datacenter of the master and of the standalone seed."
)


class UserCluster(Object):
    """KKP's Cluster object."""

    @property
    def marked(self) -> Condition:
        return self.has("metadata", "annotations", MARK, value="deleted").meaning(f"{self} is marked {MARK}")

    @property
    def unmarked(self) -> Condition:
        return self.has("metadata", "annotations", MARK, value=None).meaning(f"{self} is not marked")


@dataclass(frozen=True)
class Controllers:
    synchronizer: Controller
    seeds: dict[str, Controller]  # each seed's preset controller, by the name of its cluster

    def __iter__(self) -> Iterator[Controller]:
        return iter([self.synchronizer, *self.seeds.values()])


class Presets:
    def __init__(self, master: Cluster, installation: Installation) -> None:
        self.master, self._installation = master, installation
        self.seeds = {"shared": master}
        if SEED in installation.planes:
            self.seeds["standalone"] = Cluster(master.run, SEED)
        self.synchronizer = installation.controller(SYNCHRONIZER)
        markers = {
            seed.plane.name: installation.controller(SEED_CONTROLLERS[topology])
            for topology, seed in self.seeds.items()
        }
        self.controllers = Controllers(self.synchronizer, markers)
        for seed in self.seeds.values():
            seed.watch(PRESET, CLUSTER)
        installation.start()
        master.run.liveness.canaries.append(self.canary)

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
        try:
            return UserCluster.of(seed.create(cluster_manifest(seed.unique(name), metadata, topology)))
        except Refused as refusal:
            raise LastritesError(f"{refusal}\n{_WHAT_KKP_NEEDS}") from None

    def stop(self) -> None:
        for controller in self.controllers:
            controller.stop()

    def start(self) -> None:
        self._installation.start_controllers()

    def canary(self, name: str) -> Condition:
        """Of those that run, the synchronizer must mirror a Preset and each other mark a Cluster."""
        signs = []
        if self.synchronizer.running:
            signs.append(self.synchronized(self.master.create(preset_manifest(name))))
        for topology, seed in self.seeds.items():
            if self.controllers.seeds[seed.plane.name].running:
                held = seed.create(preset_manifest(f"{name}-{topology}", {"finalizers": [HOLD]}))
                signs.append(self.link(held, topology, name).marked)
                held.delete()
        return all_of(signs)


def preset_manifest(name: str, metadata: Json | None = None) -> Json:
    account = {"domain": "fake-domain", "username": "fake-username", "password": "fake-password"}
    return PRESET.manifest(name, metadata, spec={"openstack": account})


def cluster_manifest(name: str, metadata: Json, topology: str = "shared") -> Json:
    datacenter = os.environ.get("LASTRITES_KKP_DATACENTER", "lastrites")
    if topology == "standalone":  # no two seeds have a datacenter of the same name
        datacenter = os.environ.get("LASTRITES_KKP_SEED_DATACENTER", datacenter)
    if project := os.environ.get("LASTRITES_KKP_PROJECT"):
        metadata = metadata | {"labels": {**metadata.get("labels", {}), "project-id": project}}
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
        # KKP's webhook works out providerName anew, from the provider's own field.
        "cloud": {"dc": datacenter, "providerName": "bringyourown", "bringyourown": {}},
        "clusterNetwork": network,
        # Or a real KKP would start a control plane for it.
        "pause": True,
        "pauseReason": "made by lastrites, and needs no control plane",
    }
    return CLUSTER.manifest(name, metadata, spec=spec)
