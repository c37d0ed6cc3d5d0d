"""What the API server itself lets through, or refuses, while something is being deleted."""

from datetime import UTC, datetime

import pytest

from lastrites import Cluster, Kubelet, Steps, eventually, known_bug, let_time_pass, never
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import CONFIG_MAP, NAMESPACE
from suites.core import manifests
from suites.core.common import UPSTREAM, await_answer, install_widgets

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/121490",
    affects=["<1.34"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4"],
    passed=["1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="Server-side apply creates new objects of a CRD that is being deleted, and they can keep it "
    "terminating.",
    workaround="Stop whatever applies them before you delete the CRD, or delete the newcomers by hand.",
)
def test_apply_cannot_create_under_a_terminating_crd(cluster: Cluster, step: Steps) -> None:
    """A CRD that is being deleted must take no new object, however it is sent."""
    with step("a CRD has an object that is slow to go"):
        widget, crd = install_widgets(cluster)
        cluster.create(widget.manifest("slow")).hold()

    with step("the CRD is deleted, and a plain create is refused"):
        crd.delete()
        await_answer(cluster, widget.manifest("plain"), 403, 405)

    with step("an apply is refused too"):
        with tolerating(403, 405):
            cluster.api.send(
                "PATCH",
                widget.path(cluster.namespace, "late"),
                widget.manifest("late"),
                query={"fieldManager": "scenario"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )
        taken = cluster.count(widget, 1, "named late", lambda found: found["metadata"]["name"] == "late")
        never(taken, symptom=taken)


@known_bug(
    f"{UPSTREAM}/pull/140661",
    affects=["<1.37"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8"],
    passed=["1.37.3"],
    symptom="After a namespace is finalized by hand, an object in it can be read, but every patch gets "
    "`namespaces not found`.",
    workaround="Create the namespace again, remove the object's finalizer, and delete the namespace.",
)
def test_finalizer_can_be_removed_after_its_namespace_is_gone(cluster: Cluster, step: Steps) -> None:
    """An object that outlives its namespace must still be able to finish deleting."""
    with step("a namespace is deleted, and an object with a finalizer keeps it terminating"):
        stranded = cluster.create(CONFIG_MAP.manifest("stranded"))
        stranded.hold()
        namespace = cluster.own_namespace()
        namespace.delete()
        eventually(stranded.terminating)

    with step("the namespace is finalized by hand"):
        emptied = cluster.claimed(NAMESPACE, NAMESPACE.manifest(namespace.name, spec={"finalizers": []}))
        cluster.api.update(emptied, "finalize")
        cluster.run.lifetime.callback(cluster.plane.api.create, emptied)  # or clean-up would meet the bug
        await_answer(cluster, CONFIG_MAP.manifest("new"), 404)

    with step("the object's finalizer is removed, and it goes"):
        stranded.strip_finalizers()
        refused = stranded.write_refused(f'namespaces "{namespace.name}" not found')
        eventually(stranded.gone, symptom=stranded.terminating & refused)


@known_bug(
    f"{UPSTREAM}/issues/87039",
    affects=["<1.33"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3"],
    passed=["1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="Deleting a terminating Pod again with less grace puts its deletionTimestamp in the past.",
    workaround="Do not read deletionTimestamp as the time at which the last deletion was asked for.",
)
def test_shorter_grace_does_not_backdate_the_deletion(
    cluster: Cluster, kubelet: Kubelet, step: Steps
) -> None:
    """A second deletion with less grace must not set a deadline that had passed before it was sent."""
    with step("a Pod that hangs on termination is deleted with five minutes of grace"):
        kubelet.hold("stop")
        pod = cluster.create(manifests.pod("hangs"))
        eventually(pod.has_condition("Ready"))
        pod.delete(grace_seconds=300)

    with step("it is deleted again a little later, with one second"):
        let_time_pass(3, "the new grace must be shorter than the time that has passed")
        asked = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        pod.delete(grace_seconds=1)

    with step("its deadline is not in the past"):
        shortened = pod.has("metadata", "deletionGracePeriodSeconds", value=1)
        backdated = pod.where(
            "has a deletionTimestamp before the second deletion",
            lambda found: found["metadata"].get("deletionTimestamp", asked) < asked,
            shows=lambda found: f"deleted at {asked}, due at {found['metadata'].get('deletionTimestamp')}",
        )
        eventually(shortened & ~backdated, symptom=shortened & backdated)
