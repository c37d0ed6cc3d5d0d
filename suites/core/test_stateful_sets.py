"""A StatefulSet leaves a claim that should go, or takes a Pod that should stay."""

import pytest

from lastrites import Cluster, ControllerManager, Steps, eventually, known_bug, never, provoked, settle
from lastrites.kube.kinds import PERSISTENT_VOLUME_CLAIM, POD
from lastrites.scenario.rewinding import rewound
from suites.core import manifests
from suites.core.common import RACED, UPSTREAM, is_owned_by, with_control

pytestmark = pytest.mark.extended


@known_bug(
    f"{UPSTREAM}/issues/126919",
    # Between the patches that pass and the backports of September 2024. conda-forge has none of these.
    affects=[">1.29.4,<1.29.9", "==1.30.4", "==1.31.0"],
    passed=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="With the admission plugin OwnerReferencesPermissionEnforcement, `whenScaled: Delete` "
    "deletes no claim.",
    workaround="Let the ServiceAccount statefulset-controller update pods/finalizers.",
)
@pytest.mark.full_cluster(api_server=["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"])
def test_scaled_down_statefulset_deletes_its_claim(cluster: Cluster, step: Steps) -> None:
    """The StatefulSet controller must have the permissions that its retention policy needs."""
    with step("a StatefulSet that deletes claims on scaling down has one Pod"):
        stateful_set = cluster.create(manifests.stateful_set("db", {"whenScaled": "Delete"}))
        claim = cluster.object(PERSISTENT_VOLUME_CLAIM, "data-db-0")
        eventually(stateful_set.has("status", "readyReplicas", value=1))

    with step("it is scaled to nothing, and the claim goes"):
        stateful_set.patch({"spec": {"replicas": 0}})
        eventually(claim.gone, symptom=claim.live & claim.write_refused("cannot set blockOwnerDeletion"))


@known_bug(
    f"{UPSTREAM}/pull/142130",
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    symptom="A StatefulSet with `whenDeleted: Delete` that is deleted just after its creation leaves "
    "its claims.",
    workaround="Wait until the claims have an owner reference before you delete the set, or delete them by "
    "hand.",
)
@with_control
@pytest.mark.full_cluster
def test_claim_goes_with_a_statefulset_deleted_early(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """A claim that is to go with its StatefulSet must go, however soon that is deleted."""
    with step("a StatefulSet makes a claim and a Pod, while the controller's cache of claims lags"):
        lag = cluster.hold_watch(PERSISTENT_VOLUME_CLAIM)
        stateful_set = cluster.create(manifests.stateful_set("db", {"whenDeleted": "Delete"}))
        claim, pod = cluster.object(PERSISTENT_VOLUME_CLAIM, "data-db-0"), cluster.object(POD, "db-0")
        eventually(claim.exists & pod.exists & lag.fired)
        if not raced:
            lag.release()
            eventually(stateful_set.has("status", "readyReplicas", value=1))

    with step("the set is deleted, and the cache catches up"):
        stateful_set.delete()
        eventually(pod.gone)
        eventually(controller_manager.caught_up(manifests.stateful_set("any")))
        lag.release()

    with step("the claim goes"):
        ownerless = claim.live & claim.has("metadata", "ownerReferences", value=None)
        eventually(claim.gone, symptom=ownerless & claim.has("status", "phase", value="Bound"))


@known_bug(
    # The explorer found this. No report was found, so this is the code that trusts its cache.
    f"{UPSTREAM}/blob/v1.37.3/pkg/controller/statefulset/stateful_set_control.go#L511",
    seen=["1.29.4", "1.34.3", "1.37.3"],
    only=RACED,
    disputed="upstream knows that a restarted controller may read the past, and tracks that in issue 59848",
    symptom="The controller manager restarts and lists from an API server that lags, with streaming lists "
    "off on either side. A StatefulSet with `whenScaled: Delete` that was scaled down and up again then "
    "loses its last Pod, and that Pod's data.",
    workaround="Use `whenScaled: Retain`, and delete the claims by hand. Or leave streaming lists on, as "
    "they are by default from 1.34.",
)
@with_control
@pytest.mark.full_cluster
def test_statefulset_keeps_its_claim_when_the_controller_sees_the_past(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """A scale-down that has been undone must not delete the claim that was made since."""
    with step("a StatefulSet that deletes claims on scaling down goes from no Pod to one"):
        manifest = manifests.stateful_set("db", {"whenScaled": "Delete"})
        stateful_set = cluster.create(manifest | {"spec": manifest["spec"] | {"replicas": 0}})
        eventually(stateful_set.has("status", "observedGeneration"))
        scaled_down = cluster.history.revisions(stateful_set.key)[-1]
        stateful_set.patch({"spec": {"replicas": 1}})
        claim = cluster.object(PERSISTENT_VOLUME_CLAIM, "data-db-0")
        eventually(stateful_set.has("status", "readyReplicas", value=1))
        settle()

    seen = scaled_down if raced else cluster.history.revisions(stateful_set.key)[-1]
    with step("the controller manager restarts, and lists StatefulSets"), rewound(controller_manager, seen):
        eventually(controller_manager.caught_up(manifests.job("any", suspend=True)))
        provoked(~claim.live)

    with step("the claim stays"):
        never(claim.terminating, symptom=claim.terminating & stateful_set.has("spec", "replicas", value=1))


@known_bug(
    f"{UPSTREAM}/issues/131284",
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    only=RACED,
    disputed="upstream lists this race among the known limits of the garbage collector, in issue 26120",
    symptom="Deleting a StatefulSet with --cascade=orphan just after it adopted a Pod deletes that Pod.",
    workaround="Wait a few seconds between creating the set and deleting it again.",
)
@with_control
@pytest.mark.full_cluster
def test_orphaning_keeps_a_pod_that_was_just_adopted(
    cluster: Cluster, controller_manager: ControllerManager, step: Steps, raced: bool
) -> None:
    """Deleting an owner with the policy Orphan must never delete its dependent."""
    with step("a StatefulSet's Pod is orphaned"):
        first, pod = cluster.create(manifests.stateful_set("db")), cluster.object(POD, "db-0")
        ownerless = pod.live & pod.has("metadata", "ownerReferences", value=None)
        eventually(first.has("status", "readyReplicas", value=1))
        eventually(controller_manager.caught_up(manifests.pod("any")))
        first.delete(propagation="Orphan")
        eventually(first.gone & ownerless)
        eventually(controller_manager.caught_up(manifests.pod("any")))

    with step("a new set adopts it, while the collector's cache of Pods lags"):
        lag = cluster.hold_watch(POD)
        second = cluster.create(manifests.stateful_set("db"))
        eventually(pod.where("is adopted", lambda found: is_owned_by(second, found)) & lag.fired)
        if not raced:
            lag.release()
            eventually(controller_manager.caught_up(manifests.pod("any")))

    with step("that set is deleted with Orphan too, and the Pod stays"):
        second.delete(propagation="Orphan")
        eventually(second.gone)
        lag.release()
        eventually(ownerless, symptom=pod.gone)
        never(pod.terminating)
