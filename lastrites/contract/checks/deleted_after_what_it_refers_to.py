"""Clean-up must finish when the objects that the sample refers to were deleted before it."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import REFERENTS
from lastrites.contract.operator import Operator
from lastrites.errors import NotApplicable
from lastrites.kube.api import tolerating
from lastrites.scenario.steps import Steps

NEEDS = (REFERENTS,)
CURE = "Protect what the clean-up needs with a finalizer, or keep a copy of it until the end."


def perform(operator: Operator, step: Steps) -> None:
    referents = operator.samples.referents
    sample = ready_sample(operator)

    with step("what it refers to is deleted, though a finalizer may keep that while it is in use"):
        if not referents.delete(referents.all):
            raise NotApplicable("the API server refuses to delete what the sample refers to")
        operator.run.liveness.await_quiet()

    with step("the sample is deleted"), tolerating(404):
        sample.delete()

    Ending(operator, sample).all_goes()
