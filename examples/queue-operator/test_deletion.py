from lastrites import DeletionContract, Kind, Operator, Steps, eventually

PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)


class TestDeletion(DeletionContract):
    subject = "queue-operator"


def test_queue_waits_for_its_priority_class(queue_operator: Operator, step: Steps) -> None:
    """A Queue must stay for as long as its PriorityClass cannot be deleted."""
    with step("a Queue is ready"):
        queue = queue_operator.create()

    with step("it is deleted while deletes of PriorityClasses fail, and stays"):
        outage = queue_operator.cluster.refuse("delete", PRIORITY_CLASS)
        queue.delete()
        eventually(outage.fired_times(2) & queue.terminating)

    with step("the outage ends, and everything goes"):
        outage.release()
        eventually(queue.gone & queue.has_no_dependents)
