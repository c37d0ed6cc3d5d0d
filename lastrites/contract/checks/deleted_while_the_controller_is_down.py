"""A deletion that the controller did not see happen must be finished when it comes back."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import OWN_PROCESS
from lastrites.contract.operator import Operator
from lastrites.errors import NotApplicable
from lastrites.kube.api import Refused
from lastrites.scenario.steps import Steps

NEEDS = (OWN_PROCESS,)
CURE = "Clean up under a finalizer, not on the delete event, and rely on nothing that is only in memory."


def perform(operator: Operator, step: Steps) -> None:
    sample = ready_sample(operator)

    with (
        step("the controller is killed, the sample is deleted, and the controller starts again"),
        operator.stopped(),
    ):
        try:
            sample.delete()
        except Refused as refusal:
            if "webhook" not in refusal.message:
                raise
            operator.run.remarks.warn(
                f"while {operator.name} is down, no {operator.kind.name} can be deleted"
            )
            raise NotApplicable(
                f"the sample cannot be deleted while the subject's webhook is down: {refusal.message}"
            ) from None
        operator.run.liveness.await_quiet()  # or the going of its dependents would tell the controller

    Ending(operator, sample).all_goes()
