"""Once its cleanup finalizer is gone, a Service that another finalizer still holds is treated as new.

The report blames a Node update. That sets the bug off only together with two failed cloud calls, and
the report's log shows none, but it does show a slow delete. Which trigger the reporter met is inferred.
"""

import pytest

from lastrites import Steps, eventually, known_bug, let_time_pass, never, provoked, settle
from subjects.cloud_provider import RESYNC_SECONDS, CloudProvider, Service

REPORT = "https://github.com/kubernetes/cloud-provider-gcp/issues/981"
pytestmark = pytest.mark.report("A terminating Service is given its finalizer again", REPORT)

revival = known_bug(
    REPORT,
    seen=["0.30.14", "0.33.2", "0.36.3", "0.37.4"],
    symptom="A terminating Service whose balancer has gone gets the warning `no new finalizers can be "
    "added`, again and again.",
    workaround="None is needed: no balancer is made again. The Service goes when its other finalizer is "
    "removed.",
)


def held_service(provider: CloudProvider, step: Steps, nodes: int = 2) -> Service:
    with step(f"a LoadBalancer Service with a second finalizer is provisioned on {nodes} Nodes"):
        backends = provider.nodes.add(nodes)
        service = provider.service()
        service.hold()
        eventually(service.sends_traffic_to(*backends))
    return service


def cleaned_up_service(provider: CloudProvider, step: Steps) -> Service:
    service = held_service(provider, step)
    with step("it is deleted, and the controller cleans up and removes its own finalizer"):
        service.delete()
        eventually(service.cleaned_up)
    return service


def fail_a_late_update(
    provider: CloudProvider, step: Steps, service: Service, *, cloud_is_down: bool
) -> None:
    with step("it is deleted, and the cloud is slow to delete the balancer"):
        deletion = provider.cloud.hold("EnsureLoadBalancerDeleted", service)
        service.delete()
        eventually(deletion.fired)

    with step("a Node joins, and the update of the balancer is slow too"):
        update = provider.cloud.hold("UpdateLoadBalancer", service)
        provider.nodes.add_one()
        update_began = provoked(update.fired)

    with step("the deletion ends, and the controller sees its finalizer gone"):
        deletion.release()
        eventually(service.cleaned_up)
        provider.catch_up()

    with step(
        "the update fails" + (", and so does asking whether the balancer exists" if cloud_is_down else "")
    ):
        if cloud_is_down and update_began:
            provider.cloud.fail("GetLoadBalancer", service)
        update.fail()
        provider.catch_up_with_nodes()


@revival
def test_node_update_during_deletion_does_not_revive_the_service(
    provider: CloudProvider, step: Steps
) -> None:
    """A Node update that fails after the clean-up must not bring the Service back."""
    service = held_service(provider, step, nodes=138)
    fail_a_late_update(provider, step, service, cloud_is_down=True)

    with step("the Service is left alone"):
        never(service.revived, symptom=service.finalizer_refused)


@pytest.mark.slow
@revival
def test_slow_delete_does_not_revive_the_service(provider: CloudProvider, step: Steps) -> None:
    """A delete that outlasts the controller's resync must not bring the Service back. Nothing fails."""
    service = held_service(provider, step)

    with step("it is deleted, and the cloud is slow to delete the balancer"):
        deletion = provider.cloud.hold("EnsureLoadBalancerDeleted", service)
        service.delete()
        eventually(deletion.fired)

    with step("another Service queues up, and the resync queues the first again behind it"):
        creation = provider.cloud.hold("EnsureLoadBalancer", provider.future_service("other"))
        provider.new_service("other")
        let_time_pass(RESYNC_SECONDS + 2, "a resync has come")

    with step("the deletion ends, and the finalizer goes while the other Service is being served"):
        deletion.release()
        eventually(service.cleaned_up & creation.fired)
        settle(canary=False)
        creation.release()

    with step("the Service is left alone"):
        never(service.revived, symptom=service.finalizer_refused)


def test_late_update_is_dropped_when_the_cloud_says_gone(provider: CloudProvider, step: Steps) -> None:
    """A failed Node update is not retried if the cloud says that the balancer has gone."""
    service = held_service(provider, step)
    fail_a_late_update(provider, step, service, cloud_is_down=False)

    with step("the Service is left alone"):
        never(service.revived)


def test_node_update_after_cleanup_is_ignored(provider: CloudProvider, step: Steps) -> None:
    """A Node update alone does not bring the Service back."""
    service = cleaned_up_service(provider, step)

    with step("a Node joins"):
        provider.catch_up_with_nodes()

    with step("the Service is left alone"):
        never(service.revived)


@revival
def test_annotating_a_terminating_service_does_not_revive_it(provider: CloudProvider, step: Steps) -> None:
    """A change to a Service that has been cleaned up must not bring it back."""
    service = cleaned_up_service(provider, step)

    with step("an annotation changes"):
        service.annotate("lastrites.example/note", "changed")

    with step("the Service is left alone"):
        never(service.revived, symptom=service.finalizer_refused)


@revival
def test_restart_does_not_revive_a_terminating_service(provider: CloudProvider, step: Steps) -> None:
    """A controller that starts and finds a Service already cleaned up must not bring it back."""
    service = cleaned_up_service(provider, step)

    with step("the controller restarts"):
        provider.manager.restart()

    with step("the Service is left alone"):
        never(service.revived, symptom=service.finalizer_refused)


def test_revived_service_leaks_nothing(provider: CloudProvider, step: Steps) -> None:
    """Even if the controller tries to bring the Service back, no balancer is made and nothing gets stuck."""
    service = cleaned_up_service(provider, step)
    cleaned_up = provider.cluster.history.now

    with step("an annotation changes, which may set off the bug"):
        service.annotate("lastrites.example/note", "changed")
        settle()

    with step("the second finalizer is removed, and the Service goes"):
        service.release()
        eventually(service.gone)

    with step("no balancer was made again"):
        never(service.balancer_made_since(cleaned_up))
