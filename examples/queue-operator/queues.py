"""Gives each Queue a PriorityClass, and a ConfigMap that tells its jobs which one to use.

The garbage collector removes the ConfigMap. A PriorityClass is cluster-wide, so a Queue cannot own it:
that is what the finalizer is for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import kopf
from kubernetes import client, config

FINALIZER = "batch.example.com/priority-class"
RETRY_SECONDS = 0.2


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    config.load_config()
    settings.persistence.finalizer = FINALIZER
    settings.networking.error_backoffs = [RETRY_SECONDS, 1, 2, 5, 10]
    settings.posting.enabled = False


@kopf.on.event("queues")
def wake(meta: kopf.Meta, status: kopf.Status, patch: kopf.Patch, **_: Any) -> None:
    """If the reply to its finalizer patch is lost, kopf calls `provide` only at the next change. Make one."""
    if FINALIZER in meta.get("finalizers", []) and "phase" not in status:
        patch.status["phase"] = "Pending"


@kopf.on.create("queues", backoff=RETRY_SECONDS)
def provide(name: str, namespace: str, uid: str, spec: kopf.Spec, patch: kopf.Patch, **_: Any) -> None:
    """It may run again after any failure or crash, so names are fixed and "it exists" is success."""
    priority_class = {"metadata": {"name": derived_name(name, uid)}, "value": spec["priority"]}
    with tolerating(409):
        client.SchedulingV1Api().create_priority_class(priority_class)

    config_map = {"metadata": {"name": derived_name(name, uid)}}
    config_map["data"] = {"priorityClassName": derived_name(name, uid)}
    kopf.append_owner_reference(config_map)
    with tolerating(409):
        client.CoreV1Api().create_namespaced_config_map(namespace, config_map)
    patch.status["phase"] = "Ready"


@kopf.on.delete("queues", backoff=RETRY_SECONDS)
def clean_up(name: str, uid: str, **_: Any) -> None:
    """kopf adds the finalizer before `provide` runs, and removes it once this has succeeded."""
    with tolerating(404):
        client.SchedulingV1Api().delete_priority_class(derived_name(name, uid))


def derived_name(name: str, uid: str) -> str:
    """With the UID in it, a new Queue never mistakes what an old one of its name left for its own."""
    return f"{name}-{uid[:8]}"


@contextmanager
def tolerating(status: int) -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        if error.status != status:
            raise
