"""The programs that run in the cluster, any of which may be a controller."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from lastrites.facts.objects import owners
from lastrites.facts.status import conditions, maps, parse_time
from lastrites.kube.kinds import POD, REPLICA_SET, Json, Kind, dig
from lastrites.kube.leases import LEASE
from lastrites.why.lookups import Lookups, Unseen

_KINDS = [Kind("apps/v1", name, f"{name.lower()}s") for name in ("Deployment", "StatefulSet", "DaemonSet")]
_ONE_INSTALLATION = timedelta(minutes=1)
_GRACE = timedelta(seconds=15)  # for a renewal on its way, and for clocks that differ


@dataclass(frozen=True, slots=True)
class Workload:
    kind: str
    namespace: str
    name: str
    programs: tuple[str, ...]  # the last parts of its images and commands, its containers, and its label
    images: str
    account: str
    selector: str
    owner_groups: tuple[str, ...]
    wanted: int
    ready: int
    terminating: bool
    complaint: str
    changed: datetime | None  # when whoever set its images last changed it
    is_as_created: bool

    def __str__(self) -> str:
        return f"{self.kind}/{self.name} in {self.namespace}"


class Lease(NamedTuple):
    namespace: str
    name: str
    holder: str
    renewed: datetime | None
    is_held: bool

    def __str__(self) -> str:
        return f"Lease/{self.name} in {self.namespace}"

    def is_of(self, workload: Workload) -> bool:
        """A leader is usually named after its Pod."""
        return self.namespace == workload.namespace and self.holder.startswith(
            (f"{workload.name}-", f"{workload.name}_")
        )


class Workloads:
    def __init__(self, lookups: Lookups, namespace: str) -> None:
        """`namespace` is searched if the whole cluster cannot be."""
        self._lookups, self._namespace = lookups, namespace
        #: Nothing was forbidden, so what was not found is not there.
        self.saw_all = True
        self._releases: dict[Workload, list[tuple[datetime, str]]] = {}

    @cached_property
    def all(self) -> list[Workload]:
        found = [_workload(kind, each) for kind in _KINDS for each in self._everywhere(kind)]
        # Of Pods, only those that nothing above stands for.
        for pod in self._everywhere(POD, whole=False):
            metadata = pod["metadata"]
            if all(each["kind"] == "Node" for each in metadata.get("ownerReferences") or []) and any(
                word in metadata["name"] for word in ("controller", "operator", "manager")
            ):
                with suppress(Unseen):
                    whole = self._lookups.get(POD, metadata["name"], metadata["namespace"])
                    found += [_workload(POD, whole)] if whole else []
        return found

    @cached_property
    def leases(self) -> list[Lease]:
        """Other than the Nodes'."""
        return [
            self._lease(each)
            for each in self._everywhere(LEASE, fieldSelector="metadata.namespace!=kube-node-lease")
        ]

    def system_lease(self, name: str) -> Lease | None:
        with suppress(Unseen):
            found = self._lookups.get(LEASE, name, "kube-system")
            return self._lease(found) if found else None
        return None

    def complaint(self, workload: Workload) -> str:
        """Why none of its Pods is ready."""
        with suppress(Unseen):
            for pod in (
                self._lookups.all(POD, workload.namespace, labelSelector=workload.selector)
                if workload.selector
                else ()
            ):
                if said := _pod_complaint(pod):
                    return said
        return workload.complaint

    def change_since(self, workload: Workload, time: datetime) -> str:
        """Whether it has run another program since then. A restart or a change of its size does not count."""
        releases = self._releases_of(workload)
        if before := [images for created, images in releases if created <= time]:
            return f"{workload} was upgraded" if before[-1] != workload.images else ""
        # One chart installs an operator and its first objects within moments, in any order.
        margin = _ONE_INSTALLATION if workload.is_as_created else timedelta()
        if workload.changed and workload.changed > time + margin:
            return f"{workload} was {'installed anew' if workload.is_as_created else 'changed or upgraded'}"
        return ""

    def _releases_of(self, workload: Workload) -> list[tuple[datetime, str]]:
        """When each of a Deployment's ReplicaSets was made, and its images. The oldest comes first."""
        if workload not in self._releases:
            releases = self._releases[workload] = []
            with suppress(Unseen):
                for each in self._lookups.all(
                    REPLICA_SET, workload.namespace, labelSelector=workload.selector
                ):
                    if any((its.kind, its.name) == (workload.kind, workload.name) for its in owners(each)):
                        created = datetime.fromisoformat(each["metadata"]["creationTimestamp"])
                        releases.append((created, _workload(REPLICA_SET, each).images))
        return sorted(self._releases[workload])

    def _everywhere(self, kind: Kind, *, whole: bool = True, **query: str) -> Iterator[Json]:
        try:
            yield from self._lookups.all(kind, whole=whole, **query)
        except Unseen:
            self.saw_all = False
            with suppress(Unseen):
                yield from self._lookups.all(kind, self._namespace, whole=whole) if self._namespace else ()

    def _lease(self, found: Json) -> Lease:
        spec, metadata = found.get("spec") or {}, found["metadata"]
        holder, renewed = spec.get("holderIdentity") or "", parse_time(spec.get("renewTime"))
        lasts = timedelta(seconds=spec.get("leaseDurationSeconds") or 0) + _GRACE
        is_held = bool(holder and renewed and self._lookups.now - renewed < lasts)
        return Lease(metadata["namespace"], metadata["name"], holder, renewed, is_held)


def _workload(kind: Kind, found: Json) -> Workload:
    metadata, spec, status = found["metadata"], found["spec"], found.get("status") or {}
    pod = spec if kind == POD else spec["template"]["spec"]
    images = [each.get("image", "") for each in pod["containers"]]
    paths = [*images, *(each["command"][0] for each in pod["containers"] if each.get("command"))]
    programs = [path.rpartition("/")[2].partition("@")[0].partition(":")[0] for path in paths]
    said = {name: each.message for name, each in conditions(found).items() if each.is_true}
    times = (each.get("time", "") for each in metadata.get("managedFields") or () if "f:image" in str(each))
    return Workload(
        kind.name,
        metadata["namespace"],
        metadata["name"],
        (
            *programs,
            *(each["name"] for each in pod["containers"]),
            dig(metadata, "labels", "app.kubernetes.io/name") or "",
        ),
        " ".join(images),
        pod.get("serviceAccountName") or "default",
        ",".join(map("=".join, (dig(spec, "selector", "matchLabels") or {}).items())),
        tuple(each.group for each in owners(found)),
        wanted=spec.get("replicas", 1),
        ready=status.get("readyReplicas") or status.get("numberReady") or int("Ready" in said),
        terminating="deletionTimestamp" in metadata,
        complaint=_pod_complaint(found) if kind == POD else said.get("ReplicaFailure", ""),
        changed=parse_time(max(times, default=metadata.get("creationTimestamp"))),
        is_as_created=metadata.get("generation", 1) == 1,
    )


def _pod_complaint(pod: Json) -> str:
    status, name = pod.get("status") or {}, f"Pod/{pod['metadata']['name']}"
    for each in (*maps(status.get("initContainerStatuses")), *maps(status.get("containerStatuses"))):
        if waiting := dig(each, "state", "waiting", "reason"):
            last = dig(each, "lastState", "terminated", "reason")
            return f"{name} is in {waiting}" + (f", last ended by {last}" if last else "")
    scheduled = conditions(pod).get("PodScheduled")
    return f"{name} cannot be scheduled: {scheduled.message}" if scheduled and not scheduled.is_true else ""
