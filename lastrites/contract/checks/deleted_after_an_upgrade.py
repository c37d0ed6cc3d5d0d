"""What the release before has made, this one must be able to delete."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import RELEASE_BEFORE
from lastrites.contract.operator import Operator
from lastrites.scenario.steps import Steps

NEEDS = (RELEASE_BEFORE,)
CURE = (
    "Go on removing the old finalizer, and what the old release made, for as long as such objects may exist."
)


def perform(operator: Operator, step: Steps) -> None:
    with step("the release before is installed"):
        operator.installation.install(operator.run.build.previous)
        operator.run.liveness.await_quiet()

    sample = ready_sample(operator)

    with step("the operator is upgraded, and settles"):
        since = operator.run.history.now
        operator.installation.upgrade()
        operator.run.waiter.until_true(
            operator.readiness.acted_on(sample, since), operator.run.liveness.retry_seconds
        )
        operator.run.liveness.await_quiet()
        sample.undisturbed = None  # a canary would be the new release's, and so nothing to compare it with

    with step("the sample is deleted"):
        sample.delete()

    Ending(operator, sample).all_goes()
