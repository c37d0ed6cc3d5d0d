"""Machines and their owners, in the words of a bug report."""

from collections.abc import Callable

from fakes.providers import FAKE_CONFIG, FAKE_MACHINE
from lastrites import Condition, Kind, Object, eventually
from lastrites.kube.kinds import Json, dig

MACHINE_FINALIZER = "machine.cluster.x-k8s.io"
_PAUSED = "cluster.x-k8s.io/paused"


class Machine(Object):
    @property
    def infrastructure(self) -> Object:
        return Object(self.cluster, FAKE_MACHINE, self.latest["spec"]["infrastructureRef"]["name"])

    @property
    def bootstrap(self) -> Object:
        return Object(self.cluster, FAKE_CONFIG, self.latest["spec"]["bootstrap"]["configRef"]["name"])

    @property
    def provisioned(self) -> Condition:
        return self.where("is provisioned", is_provisioned)

    @property
    def gone_with_its_parts(self) -> Condition:
        return self.gone & self.infrastructure.gone & self.bootstrap.gone

    @property
    def stuck_on_its_finalizer(self) -> Condition:
        return self.terminating & self.has_finalizer(MACHINE_FINALIZER)

    @property
    def waits_at_the_pre_terminate_hook(self) -> Condition:
        # One reason for each contract.
        return self._waits("at the pre-terminate hook", "WaitingExternalHook", "WaitingForPreTerminateHook")

    @property
    def waits_for_volumes(self) -> Condition:
        return self._waits("for its volumes", "WaitingForVolumeDetach")

    @property
    def has_volume_timeout(self) -> Condition:
        return self.has("spec", "nodeVolumeDetachTimeout") | self.has(
            "spec", "deletion", "nodeVolumeDetachTimeoutSeconds"
        )

    def _waits(self, where: str, *reasons: str) -> Condition:
        def waits(found: Json) -> bool:
            return any(each.get("reason") in reasons for each in dig(found, "status", "conditions") or [])

        return self.where(f"waits {where}", waits)


class MachineGroup(Object):
    """A MachineSet or a MachineDeployment."""

    def pause(self) -> None:
        self.annotate(_PAUSED, "true")

    def unpause(self) -> None:
        self.annotate(_PAUSED, None)

    def scale(self, replicas: int) -> None:
        self.patch({"spec": {"replicas": replicas}})

    def roll_out(self) -> Machine:
        """Make a change that only a new Machine can have. Returns that Machine, once it is provisioned."""
        self.patch({"spec": {"template": {"spec": {"failureDomain": "other"}}}})
        eventually(self.has_provisioned_machines(2))
        machines = self.cluster.present(self._kind("Machine"), self._includes)
        (new,) = (each for each in machines if "failureDomain" in each.object["spec"])
        return Machine.at(self.cluster, new)

    def set_volume_timeout(self, seconds: int) -> None:
        if self.kind.api_version.endswith("/v1beta1"):
            timeout: Json = {"nodeVolumeDetachTimeout": f"{seconds}s"}
        else:
            timeout = {"deletion": {"nodeVolumeDetachTimeoutSeconds": seconds}}
        self.patch({"spec": {"template": {"spec": timeout}}})

    def has_machines(self, count: int) -> Condition:
        return self.cluster.count(self._kind("Machine"), count, f"in {self}", self._includes)

    def has_provisioned_machines(self, count: int) -> Condition:
        which = f"in {self} that are provisioned"
        return self.cluster.count(
            self._kind("Machine"), count, which, lambda found: self._includes(found) and is_provisioned(found)
        )

    @property
    def has_no_clones(self) -> Condition:
        """Nothing that was cloned from its templates is left."""
        infrastructure, bootstrap = (
            self.cluster.count(kind, 0, f"in {self}", self._includes) for kind in (FAKE_MACHINE, FAKE_CONFIG)
        )
        return infrastructure & bootstrap

    @property
    def owns_clones(self) -> Condition:
        return self.owns_a(FAKE_MACHINE)

    def owns_a(self, kind: Kind) -> Condition:
        """It owns such a clone itself, which it does only until a Machine takes that over."""

        def owned(found: Json) -> bool:
            return any(owner["uid"] == self.uid for owner in found["metadata"].get("ownerReferences", []))

        return ~self.cluster.count(kind, 0, f"owned by {self}", owned)

    def only_machine(self) -> Machine:
        """Wait for its one Machine to be provisioned."""
        eventually(self.has_provisioned_machines(1))
        (machine,) = self.cluster.present(self._kind("Machine"), self._includes)
        return Machine.at(self.cluster, machine)

    def only_machine_set(self) -> "MachineGroup":
        (machine_set,) = self.cluster.present(self._kind("MachineSet"), self._includes)
        return MachineGroup.at(self.cluster, machine_set)

    @property
    def _includes(self) -> Callable[[Json], bool]:
        label = "lastrites.example/group"
        group = self.latest["spec"]["template"]["metadata"]["labels"][label]
        return lambda found: bool(dig(found, "metadata", "labels", label) == group)

    def _kind(self, name: str) -> Kind:
        return self.cluster.api.find_kind(self.kind.api_version, name)


def is_provisioned(machine: Json) -> bool:
    status = machine.get("status", {})
    steps = status.get("initialization", {})
    bootstrapped = status.get("bootstrapReady") or steps.get("bootstrapDataSecretCreated")
    built = status.get("infrastructureReady") or steps.get("infrastructureProvisioned")
    return bool(bootstrapped and built and machine["spec"].get("providerID"))
