"""A deletion that the controller did not see happen must be finished when it comes back."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import OWN_PROCESS
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.deploy.controller import Controller
from lastrites.deploy.startup import writes_of
from lastrites.errors import NotApplicable
from lastrites.kube.api import Refused
from lastrites.scenario.steps import Steps

NEEDS = (OWN_PROCESS,)
CURE = "Clean up under a finalizer, not on the delete event, and rely on nothing that is only in memory."


def perform(operator: Operator, step: Steps) -> None:
    run, sample = operator.run, ready_sample(operator)

    with (
        step("the controller is killed, the sample is deleted, and the controller starts again"),
        operator.stopped(),
    ):
        refusal = _refusal_to_delete(sample)
        if refusal and (servers := _webhooks_in_their_own_pods(operator, sample)):
            for server in servers:
                server.start()
            refusal = _refusal_to_delete(sample)
        if refusal:
            run.remarks.warn(f"while {operator.name} is down, no {operator.kind.name} can be deleted")
            raise NotApplicable(
                f"the sample cannot be deleted while the subject's webhook is down: {refusal}"
            )
        run.liveness.await_quiet()  # or the going of its dependents would tell the controller

    Ending(operator, sample).all_goes()


def _refusal_to_delete(sample: Sample) -> str:
    """What a webhook's failure makes the API server say, if it does."""
    try:
        sample.delete()
    except Refused as refusal:
        if "webhook" not in refusal.message:
            raise
        return refusal.message
    return ""


def _webhooks_in_their_own_pods(operator: Operator, sample: Sample) -> list[Controller]:
    """One that has worked for the sample must not see it go."""
    writes = writes_of(operator.samples.actors, operator.run, sample.since)
    workers = {each.actor for each in writes if not each.key.is_lease}
    return [each for each in operator.installation.webhook_servers if workers and each.name not in workers]
