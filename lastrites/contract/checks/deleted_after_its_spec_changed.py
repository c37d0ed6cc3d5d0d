"""What was made for an earlier spec must go too."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import CHANGED_SAMPLE
from lastrites.contract.operator import Operator
from lastrites.contract.template import change_between
from lastrites.errors import BadInput
from lastrites.kube.manifests import blaming
from lastrites.scenario.steps import Steps

NEEDS = (CHANGED_SAMPLE,)
CURE = "Record what was made, or find it by the owner's UID, instead of working it out from the present spec."


def perform(operator: Operator, step: Steps) -> None:
    run, sample = operator.run, ready_sample(operator)
    changed = operator.template.with_file(run.build.changed_sample)
    if not change_between(operator.template.sample, changed.sample):
        raise BadInput("the sample of --changed-sample is the same as the first")

    with step("its spec is changed, and it is ready again"):
        since = run.history.now
        with blaming(changed.sample):
            operator.samples.change(sample, changed)
        run.waiter.until_true(operator.readiness.acted_on(sample, since), run.liveness.retry_seconds)
        operator.readiness.await_ready(sample)

    with step("it is deleted"):
        sample.delete()

    Ending(operator, sample).all_goes()
