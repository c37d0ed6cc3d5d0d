"""Ties a finalizer to its controller, and says whether that is there. Kubernetes records no such tie."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from lastrites.facts.certainty import Certainty
from lastrites.facts.groups import domain_of, project_of
from lastrites.facts.status import parse_time
from lastrites.names import CONTROLLER_MANAGER
from lastrites.why.ages import format_age
from lastrites.why.causes.finalizers import known
from lastrites.why.causes.names import has_part, is_distinctive, names_a_program, words_of
from lastrites.why.causes.permissions import Permissions
from lastrites.why.causes.workloads import Lease, Workload, Workloads
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.lookups import Lookups
from lastrites.why.reasons import Reason, Step, address

_RECENTLY = timedelta(minutes=5)
_ROLES = ("controller", "operator", "manager")


@dataclass(frozen=True, eq=False)
class Controller:
    state: Literal["running", "failing", "gone", "unknown"]
    certainty: Certainty
    evidence: str
    steps: tuple[Step, ...] = ()
    name: str | None = None  # of its workload or its Lease, if one was found
    workload: Workload | None = None


_NOT_LOOKED_FOR = Controller("unknown", Certainty.UNKNOWN, "")


class _Clues(NamedTuple):
    finalizer: str
    all_managers: tuple[str, ...]
    group: str  # the object's, if the finalizer belongs to it
    plural: str

    @property
    def domains(self) -> list[str]:
        return [each for each in dict.fromkeys((domain_of(self.finalizer), self.group)) if each]

    @property
    def programs(self) -> list[str]:
        return list(filter(names_a_program, self.all_managers))

    @property
    def managers(self) -> list[str]:
        """Those whose name is enough to go by."""
        return [each for each in self.programs if is_distinctive(each, self.domains)]


class _Tie(NamedTuple):
    certainty: Certainty
    by: str


class Controllers:
    def __init__(self, inventory: Inventory, lookups: Lookups) -> None:
        self._inventory, self._lookups = inventory, lookups
        self._workloads, self._permissions = Workloads(lookups, inventory.namespace), Permissions(lookups)
        self._programs: dict[str, Controller] = {}
        self._found: dict[_Clues, Controller] = {}

    def of(self, item: Item, finalizer: str) -> Controller:
        if not self._lookups.is_live:
            return _NOT_LOOKED_FOR
        if program := known(finalizer).program:
            controller = self.built_in(program)
            if controller.state != "unknown" or program == CONTROLLER_MANAGER:
                return controller
        project = project_of(finalizer)
        group = (
            item.kind.group if not item.is_built_in and project in ("", project_of(item.kind.group)) else ""
        )
        managers = item.finalizers[finalizer]
        # Such as `topic-operator`, which may have lived in the namespace, unlike the operator that made it.
        named = finalizer.partition("/")[2]
        is_a_clue = named.endswith(_ROLES) and self._inventory.is_closing(item.namespace)
        names = [named] if is_a_clue and not any(map(names_a_program, managers)) else managers
        clues = _Clues(finalizer, tuple(names), group, item.kind.plural)
        if clues not in self._found:
            self._found[clues] = self._find(clues)
        controller = self._found[clues]
        if controller.name:
            return controller
        if active := self._active(item, managers):
            return active
        # A hosted control plane runs its programs out of sight.
        return self.built_in(program) if program else controller

    def lacks_permission(self, controller: Controller, item: Item) -> list[Reason]:
        if (
            controller.state != "running"
            or not controller.workload
            or controller.certainty > Certainty.LIKELY
        ):
            return []
        return list(self._permissions.lack(controller.workload, item))

    def change_since(self, controller: Controller, time: datetime | None) -> str:
        """How a controller that runs has been changed since then, if it has."""
        if not (time and controller.workload) or controller.state != "running":
            return ""
        return self._workloads.change_since(controller.workload, time)

    def built_in(self, program: str) -> Controller:
        if program not in self._programs:
            self._programs[program] = self._find_built_in(program)
        return self._programs[program]

    def _find_built_in(self, program: str) -> Controller:
        if lease := self._workloads.system_lease(program):
            logs = Step(f"Read the logs of {program}, or ask whoever runs the control plane.")
            return replace(self._by_lease(lease, _Tie(Certainty.OBSERVED, "")), steps=(logs,))
        return Controller("unknown", Certainty.UNKNOWN, f"it is part of {program}, whose Lease was not seen")

    def _find(self, clues: _Clues) -> Controller:
        leases = {each: tie for each in self._workloads.leases if (tie := _lease_tie(each, clues))}
        found = []
        for workload in self._candidates(clues):
            own = [each for each in leases if each.is_of(workload) or _is_named_after(each, workload)]
            ties = [*filter(None, [self._workload_tie(workload, clues)]), *(leases[each] for each in own)]
            if ties:
                found.append(self._by_workload(workload, min(ties), own))
        found += (
            self._by_lease(lease, tie._replace(certainty=max(tie.certainty, Certainty.LIKELY)))
            for lease, tie in leases.items()
            if not any(lease.is_of(each) or _is_named_after(lease, each) for each in self._workloads.all)
        )
        if found:
            # One that runs is enough, unless its tie is only a guess and another's is better.
            return min(
                found,
                key=lambda each: (each.certainty == Certainty.GUESS, each.state != "running", each.certainty),
            )
        if not self._workloads.saw_all:
            return Controller("unknown", Certainty.UNKNOWN, "the cluster's workloads could not all be seen")
        names = " or ".join((*clues.programs, *clues.domains)) or clues.finalizer
        evidence = f"no workload or Lease in the cluster matches {names}, though it could run elsewhere"
        return Controller("gone", Certainty.LIKELY if clues.programs else Certainty.GUESS, evidence)

    def _candidates(self, clues: _Clues) -> list[Workload]:
        """A tool that may write everything sets the finalizers in the charts that it applies."""
        specialists = {each for each in self._workloads.all if self._is_a_specialist(each, clues)}
        return [
            each
            for each in self._workloads.all
            if not specialists or each in specialists or ("*", "*") not in self._permissions.may_update(each)
        ]

    def _is_a_specialist(self, workload: Workload, clues: _Clues) -> bool:
        """The finalizer is on another project's object, and this workload may write the finalizer's own."""
        groups = (group for group, _ in self._permissions.may_update(workload))
        return not clues.group and not set(clues.domains).isdisjoint(groups)

    def _workload_tie(self, workload: Workload, clues: _Clues) -> _Tie | None:
        names = [each for each in (workload.name, *workload.programs) if words_of(each)]
        for manager in clues.managers:
            if manager in names:
                return _Tie(Certainty.OBSERVED, f"the name {manager}")
        is_sibling = _is_sibling(workload.name, clues) and not self._is_a_specialist(workload, clues)
        if clues.group in workload.owner_groups or is_sibling:
            return None  # made by the controller, or made by the same project
        is_controller = any(role in name for role in _ROLES for name in (workload.name, *workload.programs))
        for manager in clues.managers:
            if is_controller and any(
                has_part(name, manager) or ("-" in name and has_part(manager, name)) for name in names
            ):
                return _Tie(Certainty.LIKELY, f"the name {manager}")
        # A common name proves nothing, but it bears out any other sign.
        is_namesake = workload.name in clues.all_managers or any(each in names for each in clues.programs)
        weak = Certainty.LIKELY if is_namesake else Certainty.GUESS
        for group, resource in sorted(self._permissions.may_update(workload)):
            if group == clues.group != "" and resource in ("*", clues.plural):
                return _Tie(Certainty.LIKELY, f"its permissions in the API group {group}")
            if not clues.group and group in clues.domains:
                return _Tie(weak, f"its permissions in the API group {group}")
        its = (
            words_of(workload.name, workload.namespace, workload.images)
            if is_controller or is_namesake
            else set()
        )
        if shared := its & words_of(*clues.domains, clues.plural if clues.group else ""):
            return _Tie(weak, f"the word {min(shared)!r}")
        shared = its & words_of(*clues.programs)
        return _Tie(Certainty.GUESS, f"the word {min(shared)!r} alone") if shared else None

    def _by_workload(self, workload: Workload, tie: _Tie, leases: list[Lease]) -> Controller:
        target = address(workload.kind, workload.name, workload.namespace)
        logs = Step("Read its logs.", ("logs", *target, "--all-containers", "--tail=100"))

        def found(state: Literal["running", "failing", "gone"], what: str, *steps: Step) -> Controller:
            return Controller(
                state, tie.certainty, f"{workload} {what} (tied by {tie.by})", steps, str(workload), workload
            )

        if workload.terminating and not workload.ready:
            return found("gone", "is being deleted")
        if not workload.wanted:
            return found(
                "gone",
                "is scaled to 0",
                Step(
                    "Start it again, unless it was stopped for a reason.",
                    ("scale", *target, "--replicas=1"),
                    safe=False,
                ),
            )
        if any(each.is_held for each in leases):
            return found("running", "holds its Lease", logs)
        if not workload.ready:
            complaint = self._workloads.complaint(workload)
            what = "has no ready Pod" + (f": {complaint}" if complaint else "")
            return found("failing", what, Step("Get it running again.", ("describe", *target)), logs)
        if leases:
            return found("failing", f"is ready, but {self._lapse(leases[0])}", logs)
        return found("running", "is ready", logs)

    def _by_lease(self, lease: Lease, tie: _Tie) -> Controller:
        by = f" (tied by {tie.by})" if tie.by else ""
        if lease.is_held:
            logs = Step(f"Read the logs of {lease.holder}.")
            return Controller("running", tie.certainty, f"{lease} is held{by}", (logs,), str(lease))
        return Controller("gone", tie.certainty, self._lapse(lease) + by, name=str(lease))

    def _lapse(self, lease: Lease) -> str:
        if lease.holder and lease.renewed:
            return f"{lease} was last renewed {format_age(self._lookups.now - lease.renewed)} ago"
        return f"nobody holds {lease}"

    def _active(self, item: Item, managers: list[str]) -> Controller | None:
        """A controller outside the cluster shows only in what it writes."""
        for manager in managers:
            time = parse_time(self._inventory.last_writes.get((manager, item.kind.group)))
            is_program = names_a_program(manager) or manager in (*_ROLES, "kopf")
            if (
                is_program
                and time
                and item.deleted_at
                and time > max(item.deleted_at, self._lookups.now - _RECENTLY)
            ):
                evidence = f"no workload matches it, but {manager} has written since the deletion began"
                return Controller(
                    "running", Certainty.GUESS, evidence, (Step(f"Read the logs of {manager}."),)
                )
        return None


def _lease_tie(lease: Lease, clues: _Clues) -> _Tie | None:
    by = f"the name of {lease}"
    if any(has_part(lease.name, each) or lease.holder.startswith(f"{each}-") for each in clues.managers):
        return _Tie(Certainty.LIKELY, by)
    prefix, _, driver = clues.finalizer.partition("/")
    if driver and lease.name == f"{prefix}-leader-{driver}":  # a CSI sidecar's
        return _Tie(Certainty.OBSERVED, by)
    if any(has_part(lease.name, each) and each != project_of(each) for each in clues.domains):
        return _Tie(Certainty.LIKELY, by)
    # Such as kubebuilder's, which is a hash and the project's domain.
    first, _, domain = lease.name.partition(".")
    if (
        "." in domain
        and project_of(domain) in map(project_of, clues.domains)
        and not _is_sibling(first, clues)
    ):
        return (
            _Tie(Certainty.GUESS, by)
            if any(f".{each}".endswith(f".{domain}") for each in clues.domains)
            else None
        )
    return None


def _is_named_after(lease: Lease, workload: Workload) -> bool:
    return lease.namespace == workload.namespace and has_part(lease.name, workload.name)


def _is_sibling(name: str, clues: _Clues) -> bool:
    """As `source-controller` is to `kustomize-controller`."""
    role = name.rpartition("-")[2]
    alike = [each for each in clues.managers if role in _ROLES and each.endswith(f"-{role}")]
    return bool(alike and words_of(name)) and not words_of(name) & words_of(*alike)
