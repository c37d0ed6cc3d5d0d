"""A clean-up that fails for a time must be tried again, and the finalizer must wait for it."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import disturb, is_work, ready_sample
from lastrites.contract.needs import OWN_PROCESS
from lastrites.contract.operator import Operator
from lastrites.contract.outage import outlast_its_client
from lastrites.errors import NotApplicable
from lastrites.scenario.steps import Steps

NEEDS = (OWN_PROCESS,)
CURE = "Return every error of the clean-up but NotFound, and keep the finalizer until it has succeeded."


def perform(operator: Operator, step: Steps) -> None:
    sample = ready_sample(operator)

    with step("it is deleted while the controller's writes to anything else fail"):
        outage = disturb(operator, "fail", "the clean-up", lambda it: is_work(it) and it.key != sample.key)
        sample.delete()
        lasted = outlast_its_client(operator, sample, outage)

    with step("the writes succeed again"):
        outage.release()

    Ending(operator, sample, extra_seconds=round(lasted)).all_goes()
    if not outage.caught:
        raise NotApplicable(f"the clean-up of {operator.name} makes no write that could fail")
