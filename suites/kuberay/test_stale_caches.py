"""The operator finds a RayCluster's Pods by its name, in a cache that may be filled from the past."""

import pytest

from lastrites import Operator, Steps, eventually, known_bug, never, provoked
from lastrites.scenario.rewinding import rewound
from suites.kuberay.rays import UPSTREAM, RayCluster, Rays

pytestmark = pytest.mark.extended

SOURCE = f"{UPSTREAM}/blob/v1.5.0/ray-operator/controllers/ray/raycluster_controller.go"


def _delete(cluster: RayCluster) -> None:
    cluster.delete()
    eventually(cluster.gone & cluster.has_heads(0))


@known_bug(
    f"{SOURCE}#L218",  # no report was found
    seen=["1.5.0", "1.7.0"],
    symptom="The operator restarts and lists from an API server that lags, with streaming lists off on "
    "either side. The Pods of a RayCluster that was deleted and created again are then deleted and replaced.",
    workaround="Give the new RayCluster another name.",
)
def test_recreated_cluster_keeps_its_pods_when_the_operator_sees_the_past(
    kuberay: Operator, step: Steps
) -> None:
    """The clean-up of a RayCluster that has gone must not delete the Pods of a new one of its name."""
    with step("a RayCluster with fault tolerance is deleted, and created again"):
        old = Rays(kuberay).cluster(fault_tolerant=True)
        _delete(old)
        head = Rays(kuberay).cluster(fault_tolerant=True).head()

    revisions = kuberay.cluster.history.revisions(old.key)
    terminating = next(each for each in revisions if "deletionTimestamp" in each.metadata)
    with (
        step("the operator restarts, and sees the old one terminating"),
        rewound(kuberay.controller, terminating),
    ):
        provoked(~head.live)
        never(
            ~head.live,
            symptom=~head.live & kuberay.controller.logged("Deleting all Pods with labels", times=2),
        )


@known_bug(
    f"{UPSTREAM}/issues/3013",
    seen=["1.5.0", "1.7.0"],
    symptom="The operator restarts and lists from an API server that lags, with streaming lists off on "
    "either side. A RayCluster then has two head Pods, and every reconcile fails with `2 head pods found`.",
    workaround="Delete the newer head Pod. To prevent it, set ENABLE_DETERMINISTIC_HEAD_POD_NAME=true in the "
    "operator's environment.",
)
def test_cluster_has_one_head_after_the_operator_sees_the_past(kuberay: Operator, step: Steps) -> None:
    """If a cache that lags makes the operator create a second head Pod, one of the two must go."""
    with step("a RayCluster is deleted, and created again"):
        old = Rays(kuberay).cluster()
        old_head = old.head()
        _delete(old)
        new = Rays(kuberay).cluster()

    no_head = kuberay.cluster.history.revisions(old_head.key)[-1]
    with step("the operator restarts, and sees no head Pod"), rewound(kuberay.controller, no_head):
        provoked(new.has_heads(2))

    with step("its cache catches up, and one head Pod stays"):
        gives_up = kuberay.controller.logged("2 head pods found", times=2)
        eventually(new.has_heads(1), symptom=new.has_heads(2) & gives_up)
