"""An object that never became ready must go too, and take whatever was begun for it."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ordinary_life, unready_sample
from lastrites.contract.needs import UNREADY_SAMPLE
from lastrites.contract.operator import Operator
from lastrites.contract.sample import state_of
from lastrites.facts.status import health
from lastrites.scenario.steps import Steps

NEEDS = (UNREADY_SAMPLE,)
CURE = "Let the clean-up succeed when there is nothing to clean up, and do not make it wait for a valid spec."


def perform(operator: Operator, step: Steps) -> None:
    ordinary_life(operator, "first")

    with step("the controller has tried a sample that cannot become ready"):
        sample = unready_sample(operator, "sample")
        if health(sample.latest) == "ready":
            operator.run.remarks.untested.append(
                f"--unready-sample became ready ({state_of(sample.latest)}): give one that cannot"
            )

    with step("it is deleted"):
        sample.delete()

    Ending(operator, sample).all_goes()
