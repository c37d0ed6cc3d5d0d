"""The finalizers that Kubernetes and its sidecars set, and what each one guards."""

import re
from typing import NamedTuple

from lastrites.names import CONTROLLER_MANAGER
from lastrites.why.items import Item
from lastrites.why.reasons import Step

FOREGROUND, ORPHAN = "foregroundDeletion", "orphan"
CRD_CLEAN_UP = "customresourcecleanup.apiextensions.k8s.io"
CLAIM_IN_USE, VOLUME_IN_USE = "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"
ATTACHER = "external-attacher/"
_CLASS_IN_USE = "kubernetes.io/vac-protection"
_GUARDS_USE = re.compile(
    r"in-?use|protect|exist|\bused\b|usage|\bref(?:s|erence\w*)?\b|bound|dependen", re.IGNORECASE
)


class Known(NamedTuple):
    loss: str = ""  # what removing it by hand would do
    program: str = ""  # the part of the control plane that removes it


_DISK = "leave the disk in the storage system, where nothing would delete it"
_KNOWN = {
    FOREGROUND: Known("let it go before its dependents", CONTROLLER_MANAGER),
    ORPHAN: Known("get the dependents deleted that were meant to stay", CONTROLLER_MANAGER),
    CRD_CLEAN_UP: Known("leave its objects in storage, with their own clean-up undone", "kube-apiserver"),
    CLAIM_IN_USE: Known("let the volume be deleted under a Pod that uses it", CONTROLLER_MANAGER),
    VOLUME_IN_USE: Known("take the volume from its claim, and may leave the disk behind", CONTROLLER_MANAGER),
    ATTACHER: Known("leave the disk attached to its Node, with no record of that"),
    "batch.kubernetes.io/job-tracking": Known(
        "leak nothing, but its Job may miscount it", CONTROLLER_MANAGER
    ),
    "external-provisioner.volume.kubernetes.io/finalizer": Known(_DISK),
    "kubernetes.io/pv-controller": Known(_DISK, CONTROLLER_MANAGER),
    _CLASS_IN_USE: Known("take the class from volumes that use it", CONTROLLER_MANAGER),
    "networking.k8s.io/service-cidr-finalizer": Known(
        "strand the addresses in its range", CONTROLLER_MANAGER
    ),
    "resource.kubernetes.io/delete-protection": Known("leave its devices allocated", CONTROLLER_MANAGER),
    "service.kubernetes.io/load-balancer-cleanup": Known(
        "leave the cloud's load balancer and its address behind", "cloud-controller-manager"
    ),
}


def known(finalizer: str) -> Known:
    return _KNOWN.get(ATTACHER if finalizer.startswith(ATTACHER) else finalizer, Known())


def may_wait_for_users(finalizer: str) -> bool:
    """Of the others, it is known what they wait for."""
    return finalizer == _CLASS_IN_USE or not known(finalizer).loss


def guards_use(finalizer: str) -> bool:
    """Its name says so."""
    return may_wait_for_users(finalizer) and bool(_GUARDS_USE.search(finalizer))


def warning(finalizer: str) -> Step:
    advice = "Do not remove" if finalizer.startswith(ATTACHER) else "Think before you remove"
    loss = known(finalizer).loss or (
        "skip its controller's clean-up, and leak what that made for it outside the cluster or without an "
        "owner reference"
    )
    return Step(f"{advice} the finalizer {finalizer} by hand: that would {loss}.")


def describe_finalizer(item: Item, finalizer: str) -> str:
    managers = " and ".join(dict.fromkeys(filter(None, item.finalizers[finalizer])))
    return f"the finalizer {finalizer}" + (f" (set by {managers})" if managers else "")
