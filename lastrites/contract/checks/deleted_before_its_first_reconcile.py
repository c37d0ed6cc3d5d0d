"""An object that goes before the controller's first write has landed must leave nothing behind."""

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.hardships import disturb, ordinary_life, work_for_samples
from lastrites.contract.needs import OWN_PROCESS
from lastrites.contract.operator import Operator
from lastrites.errors import NotApplicable
from lastrites.scenario.steps import Steps

NEEDS = (OWN_PROCESS,)
CURE = "Add the finalizer before doing any other work, and stop if that write fails."


def perform(operator: Operator, step: Steps) -> None:
    run = operator.run

    with step("the sample is created, and the controller's first write is slow to arrive"):
        slow = disturb(operator, "hold", "the writes", work_for_samples(operator))
        sample = operator.submit()
        if not run.waiter.until(lambda: slow.caught, timeouts.scaled(operator.timeout_seconds)):
            slow.release()
            operator.await_ready(sample, run.subject.retry_seconds)
            raise NotApplicable(f"{operator.name} makes no write for a new sample that could be held")

    with step("it is deleted, and then the write arrives"):
        sample.delete()
        slow.release()

    Ending(operator, sample).all_goes()
    ordinary_life(operator, "later")  # so the controller has caught up
    Ending(operator, sample).nothing_is_left()
