"""An object that has been reconciled must go when it is deleted, and take its dependents."""

from lastrites.contract.ending import Ending
from lastrites.contract.operator import Operator
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Give each dependent an owner reference, or delete it and then remove the finalizer."


def perform(operator: Operator, step: Steps) -> None:
    # The explorer's stored findings name these steps.
    with step("the sample is created"):
        sample = operator.submit()

    with step("the controller takes it up and settles"):
        operator.await_ready(sample)

    with step("it is deleted"):
        sample.delete()

    Ending(operator, sample).all_goes()
