"""The garbage collector deletes what it should not, or stops deleting."""

import pytest

from lastrites import Cluster, ControllerManager, Steps, eventually, known_bug, never, settle
from lastrites.kube.kinds import CONFIG_MAP
from suites.core import manifests
from suites.core.common import RACED, UPSTREAM, install_widgets, with_control

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/114603",
    affects=["<1.34"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4"],
    passed=["1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="An object that is given a new owner just after its old one was deleted is collected anyway.",
    workaround="Add the new owner before you delete the old one, or delete the old one with "
    "--cascade=orphan.",
)
@with_control
def test_dependent_given_a_new_owner_is_not_collected(cluster: Cluster, step: Steps, raced: bool) -> None:
    """An object whose owner lives must not be collected."""
    with step("an object has one owner"):
        old, new = cluster.create_all([CONFIG_MAP.manifest("old"), CONFIG_MAP.manifest("new")])
        dependent = cluster.create(
            CONFIG_MAP.manifest("dependent", {"ownerReferences": [old.owner_reference()]})
        )
        handover = {"metadata": {"ownerReferences": [new.owner_reference()]}}

    if raced:
        with step("the owner is deleted, and another takes over while the collector's request is on its way"):
            deletion = cluster.hold_request("delete", CONFIG_MAP, dependent.name)
            old.delete()
            eventually(deletion.fired)
            dependent.patch(handover)
            deletion.release()
            eventually(deletion.answered)
    else:
        with step("another owner takes over, and the old one is deleted"):
            dependent.patch(handover)
            old.delete()

    with step("the object stays"):
        never(dependent.gone, symptom=dependent.gone & new.live)


@known_bug(
    # The explorer found this. No report was found, so this is the code that takes the new owner for the old.
    f"{UPSTREAM}/blob/v1.37.3/pkg/controller/garbagecollector/graph_builder.go#L200",
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="After the controller manager has lost touch with the API server, the dependents of an owner "
    "that was deleted and created again meanwhile are never collected.",
    workaround="Delete the dependents, or restart the controller manager.",
)
@with_control
def test_dependent_goes_when_its_owner_is_replaced_unseen(cluster: Cluster, step: Steps, raced: bool) -> None:
    """A dependent goes with its owner, even if the collector next sees another object of that name."""
    with step("the collector has seen an owner and its dependent"):
        owner = cluster.create(CONFIG_MAP.manifest("owner"))
        dependent = cluster.create(
            CONFIG_MAP.manifest("dependent", {"ownerReferences": [owner.owner_reference()]})
        )
        settle()

    with step("while its watch is away, the owner is deleted and created again"):
        away = cluster.hold_watch(CONFIG_MAP)
        owner.delete()
        successor = cluster.create(CONFIG_MAP.manifest("owner"))
        eventually(away.fired)

    with step("it lists again" if raced else "the watch catches up"):
        if raced:
            cluster.expire_watch(away)
        else:
            away.release()

    with step("the dependent goes"):
        eventually(dependent.gone, symptom=dependent.live & successor.live)


@known_bug(
    f"{UPSTREAM}/issues/101078",
    affects=["<1.32"],
    seen=["1.29.4", "1.30.3", "1.31.4"],
    passed=["1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="One CRD whose conversion webhook is down stops all garbage collection, once the controller "
    "manager restarts.",
    workaround="Bring the webhook back, or set the CRD's conversion strategy to None, or delete the CRD.",
)
@pytest.mark.slow
def test_collector_survives_an_unlistable_kind(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps
) -> None:
    """A kind that cannot be listed must not stop the collection of the others."""
    # A stalled collector is the symptom here, so the Job controller shows that their process is alive.
    cluster.run.liveness.canaries[:] = [
        lambda name: cluster.create(manifests.job(name, suspend=True)).has_condition("Suspended")
    ]
    with step("a CRD with an object gets a newer version, behind a conversion webhook that is down"):
        widget, crd = install_widgets(cluster)
        # Not recorded, as a change to a CRD ends every watch on its kind.
        cluster.plane.api.create(cluster.claimed(widget, widget.manifest("one")))
        service = {"namespace": cluster.namespace, "name": "absent"}
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}
        versions = [manifests.crd_version("v1"), manifests.crd_version("v2")]
        crd.patch({"spec": {"versions": versions, "conversion": {"strategy": "Webhook", "webhook": webhook}}})

    with step("the controller manager restarts, and an unrelated owner is deleted"):
        owner = cluster.create(CONFIG_MAP.manifest("owner"))
        dependent = cluster.create(
            CONFIG_MAP.manifest("dependent", {"ownerReferences": [owner.owner_reference()]})
        )
        controller_manager.restart()
        refused = controller_manager.logged("conversion webhook for")  # a streaming list hangs instead
        eventually(refused | controller_manager.logged("not all resource monitors"), seconds=60)
        owner.delete()

    with step("its dependent goes"):
        still_waiting = controller_manager.logged("during GC sync (attempt 2)")
        eventually(dependent.gone, symptom=dependent.live & still_waiting, seconds=90)
