"""An object whose Secret, or other referent, never existed must go too."""

from dataclasses import replace

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ordinary_life
from lastrites.contract.needs import REFERENTS
from lastrites.contract.operator import Operator
from lastrites.errors import NotApplicable
from lastrites.history.conditions import all_of
from lastrites.kube.api import Refused
from lastrites.scenario.steps import Steps

NEEDS = (REFERENTS,)
CURE = "If nothing was ever made for the object, remove the finalizer without asking for what it refers to."


def perform(operator: Operator, step: Steps) -> None:
    run, referents = operator.run, operator.samples.referents

    with step("a sample is created, and what it refers to is not there"):
        deleted = referents.delete(referents.all)
        if not deleted or not run.waiter.until_true(
            all_of(each.object.gone for each in deleted), timeouts.scaled(operator.timeout_seconds)
        ):
            raise NotApplicable("what the sample refers to cannot be taken away")
        template = replace(operator.template, referents=(), can_be_ready=False)
        try:
            sample = operator.samples.submit(operator.cluster.unique("sample"), template)
        except Refused as refusal:
            raise NotApplicable(f"such a sample is refused: {refusal.message}") from None
        operator.readiness.await_a_try(sample)

    with step("it is deleted"):
        sample.delete()

    Ending(operator, sample).all_goes()
    ordinary_life(operator, "later")  # so the controller was at work
