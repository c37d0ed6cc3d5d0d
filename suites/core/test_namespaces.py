"""From 1.33 a namespace's Pods are deleted before the rest. That mended one bug and brought another."""

from lastrites import Cluster, Kind, Object, Steps, eventually, known_bug, never
from lastrites.kube.kinds import POD, dig
from suites.core.common import UPSTREAM
from suites.core.pods import idle_pod_spec

NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")


def delete_namespace_with_a_held_pod(cluster: Cluster, step: Steps) -> tuple[Object, Object, Object]:
    with step("a namespace has a Pod that is slow to go, and a NetworkPolicy that covers it"):
        pod = cluster.create(POD.manifest("slow", spec=idle_pod_spec(cluster)))
        pod.hold()
        policy = cluster.create(NETWORK_POLICY.manifest("deny-all", spec={"podSelector": {}}))

    with step("the namespace is deleted, and its controller makes a first pass"):
        namespace = cluster.own_namespace()
        namespace.delete()
        eventually(
            pod.terminating
            & namespace.where("has conditions", lambda found: dig(found, "status", "conditions"))
        )
    return namespace, pod, policy


@known_bug(
    f"{UPSTREAM}/issues/126587",
    affects=["<1.33"],
    seen=["1.29.4", "1.30.3", "1.31.4", "1.32.3"],
    passed=["1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    symptom="While a namespace is deleted, its NetworkPolicies go before its Pods, which run unprotected.",
    workaround="Delete the workloads and wait for their Pods to go, before you delete the namespace.",
)
def test_network_policy_outlives_the_pods_it_covers(cluster: Cluster, step: Steps) -> None:
    """A Pod must not run unprotected while its namespace is deleted."""
    _, pod, policy = delete_namespace_with_a_held_pod(cluster, step)

    with step("the policy is still there"):
        never(policy.gone, symptom=policy.gone & pod.exists)


@known_bug(
    f"{UPSTREAM}/pull/138209",
    affects=[">=1.33"],
    seen=["1.33.4", "1.34.3", "1.35.12", "1.36.8", "1.37.3"],
    passed=["1.29.4", "1.30.3", "1.31.4", "1.32.3"],
    symptom="A namespace stays terminating because of a Pod, while its conditions say that no content "
    "remains.",
    workaround="Ignore its conditions and free the Pods. Do not finalize it by hand.",
)
def test_stuck_namespace_reports_what_remains(cluster: Cluster, step: Steps) -> None:
    """A namespace that waits for a Pod must say that content remains."""
    namespace, pod, _ = delete_namespace_with_a_held_pod(cluster, step)

    with step("the namespace says that content remains"):
        eventually(
            namespace.has_condition("NamespaceContentRemaining"),
            symptom=namespace.has_condition("NamespaceContentRemaining", "False") & pod.exists,
        )
