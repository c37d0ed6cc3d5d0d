"""A wrong state says nothing of the subject if it waits for a part of Kubernetes that is not running."""

import re
from collections.abc import Iterator

from lastrites.environment.control_plane import Capability, ControlPlane
from lastrites.facts.objects import is_terminating, owner_uids
from lastrites.facts.ownership import family
from lastrites.history.conditions import Fact
from lastrites.history.entries import Revision
from lastrites.history.history import History
from lastrites.kube.kinds import dig
from lastrites.names import CONTROLLER_MANAGER
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES

_FULL_CLUSTER_FINALIZERS = {
    "kubernetes.io/pvc-protection": "the PVC protection controller",
    "kubernetes.io/pv-protection": "the PV protection controller",
    "kubernetes.io/pv-controller": "the PersistentVolume controller",
    "kubernetes.io/vac-protection": "the VolumeAttributesClass protection controller",
    "networking.k8s.io/service-cidr-finalizer": "the ServiceCIDR controller",
    "resource.kubernetes.io/delete-protection": "the ResourceClaim controller",
}
_SMALL_CLUSTER_FINALIZERS = {
    "foregroundDeletion": "the garbage collector",
    "orphan": "the garbage collector",
    "batch.kubernetes.io/job-tracking": "the Job controller",
}
_WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
_MADE_BY_WORKLOADS = re.compile(r"\b(Pod|ReplicaSet|PersistentVolumeClaim)\b")
_FULL_CLUSTER = "Mark the scenario `full_cluster`, or declare its subject with full_cluster=True"


def explain_absence(run: ScenarioRun, wrong: WrongState) -> str | None:
    """Which absent controller or kubelet the objects of a failed assertion wait for, if any."""
    for recorder in run.clusters.recorders.values():
        cluster = _Survey(run.history, recorder.plane, own_status_only=run.subject is KUBERNETES)
        for fact in wrong.found:
            for waiter, missing in cluster.waits_behind(fact):
                remedy = _FULL_CLUSTER if cluster.manager_runs else f"{CONTROLLER_MANAGER} is not running"
                return f"{waiter.key} waits for {missing}, and this cluster has none. {remedy}.\n{wrong}"
    return None


class _Survey:
    def __init__(self, history: History, plane: ControlPlane, *, own_status_only: bool) -> None:
        self._history, self._own_status_only = history, own_status_only
        self._is_small = not plane.can(Capability.RUN_PODS)
        can_tell = plane.can(Capability.SEE_EVERY_WRITE)
        self.manager_runs = not can_tell or bool(plane.proxy.watched_by(CONTROLLER_MANAGER))
        latest = [each for each in history.latest() if each.key.cluster == plane.name and not each.canary]
        self._present = {each.key: each for each in latest if not each.deleted}
        self._gone = {each.metadata["uid"] for each in latest if each.deleted}

    def waits_behind(self, fact: Fact) -> Iterator[tuple[Revision, str]]:
        shown = None if fact.index is None else self._history.entries[fact.index]
        if shown is None and _MADE_BY_WORKLOADS.search(fact.text):
            yield from self._unstarted([each for each in self._present.values() if each.key.group == "apps"])
        if not isinstance(shown, Revision) or not (about := self._present.get(shown.key)):
            return
        members = family(about, self._present.values())
        if is_terminating(about):
            yield from ((each, who) for each in members for who in self._blocking_deletion(each))
            # A controller may wait for a Job that it started in order to clean up.
            began = next(each for each in self._history.revisions(about.key) if is_terminating(each)).index
            later = [each for each in members if self._history.revisions(each.key)[0].index > began]
            yield from self._unstarted(later)
        elif _is_about_status(fact, about):
            yield from self._unstarted([about] if self._own_status_only else members)
        elif not self.manager_runs and (owners := set(owner_uids(about.object))) and owners <= self._gone:
            yield about, "the garbage collector"

    def _blocking_deletion(self, found: Revision) -> Iterator[str]:
        if not is_terminating(found):
            return
        absent = _FULL_CLUSTER_FINALIZERS if self._is_small or not self.manager_runs else {}
        absent = absent if self.manager_runs else absent | _SMALL_CLUSTER_FINALIZERS
        yield from (absent[each] for each in found.metadata.get("finalizers", []) if each in absent)
        if self._is_small and found.key.kind == "Pod" and found.metadata.get("deletionGracePeriodSeconds"):
            yield "a kubelet"
        if not self.manager_runs and found.key.kind == "Namespace":
            yield "the namespace controller"

    def _unstarted(self, candidates: list[Revision]) -> Iterator[tuple[Revision, str]]:
        for each in candidates if self._is_small else ():
            kind, status = (each.key.group, each.key.kind), each.object.get("status", {})
            if kind[0] == "apps" and kind[1] in _WORKLOADS and "observedGeneration" not in status:
                yield each, f"the {kind[1]} controller"
            elif kind == ("", "PersistentVolumeClaim") and status.get("phase") == "Pending":
                yield each, "the PersistentVolume controller"
            elif kind == ("", "Pod") and status.get("phase") == "Pending":
                yield (
                    each,
                    "a kubelet" if dig(each.object, "spec", "nodeName") else "a scheduler and a kubelet",
                )


def _is_about_status(fact: Fact, about: Revision) -> bool:
    """As `has("status", ...)` and `has_condition` word it. A leaked workload waits for nobody."""
    return (
        re.match(r": (status\b|\S+ is (not set|True|False|Unknown)$)", fact.text.removeprefix(str(about.key)))
        is not None
    )
