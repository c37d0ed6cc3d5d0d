"""An object must go although what was made for it outside is no longer there."""

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.hardships import disturb, is_work, ordinary_life
from lastrites.contract.needs import FAKE, INVENTORY
from lastrites.contract.operator import Operator
from lastrites.contract.outside_faults import things_made
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.outside import writes
from lastrites.history.entries import Write
from lastrites.proxy.faults import Fault
from lastrites.scenario.steps import Steps

NEEDS = (FAKE, INVENTORY)
CURE = "Take the outside service's `not found` for success."


def perform(operator: Operator, step: Steps) -> None:
    """Only the controller knows how to delete the thing. So it does, and is made to forget that."""
    things_made(operator, ordinary_life(operator, "first"))
    with step("another sample is ready"):
        sample = operator.await_ready(operator.submit_again())

    with step("it is deleted, and the controller is killed between its clean-up outside and its next write"):
        if held := _delete_and_hold(operator, sample):
            with operator.stopped():
                held.fail()

    Ending(operator, sample).all_goes()
    if not held:
        raise NotApplicable(f"{operator.name} writes nothing once its clean-up outside is done")


def _delete_and_hold(operator: Operator, sample: Sample) -> Fault | None:
    """The fault that holds the first write for which nothing is left outside."""
    run, since, patience = operator.run, operator.run.history.now, timeouts.scaled(operator.timeout_seconds)

    def hold() -> Fault:
        return disturb(
            operator,
            "hold",
            "the writes that follow a clean-up outside",
            lambda it: is_work(it) and bool(writes(run.history.entries[since:])),
        )

    def has_gone_outside() -> bool:
        return not operator.outside.things_of(sample, run.history.now)

    def catches_any(fault: Fault) -> bool:
        run.waiter.until(lambda: fault.caught or sample.last_revision.deleted, patience)
        return bool(fault.caught)

    slow = hold()
    sample.delete()
    while catches_any(slow):
        run.clusters.catch_up()
        # This may be the finalizer's removal, and a service may go on listing what it is deleting.
        is_last = any(
            isinstance(it, Write) and it.key == sample.key and not it.subresource for it in slow.caught
        )
        if run.waiter.until(has_gone_outside, patience * is_last):
            return slow
        passed, slow = slow, hold()
        passed.lift()
    slow.lift()
    return None
