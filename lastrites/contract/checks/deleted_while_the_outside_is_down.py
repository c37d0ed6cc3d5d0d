"""If the service outside is down during the delete, the finalizer must wait until it is back."""

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import FAKE
from lastrites.contract.operator import Operator
from lastrites.contract.outage import outlast_its_client
from lastrites.contract.outside_faults import disturb_calls
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.outside import writes
from lastrites.history.entries import Call
from lastrites.scenario.steps import Steps

NEEDS = (FAKE,)
CURE = (
    "Return every error of the outside service but its `not found`, and keep the finalizer until it is done."
)


def perform(operator: Operator, step: Steps) -> None:
    failed = _delete_in_an_outage(operator, ready_sample(operator), "calls")
    if not failed:
        operator.outside.refuse_a_blind_pass(operator.samples.all)
        raise NotApplicable(f"the clean-up of {operator.name} makes no call outside that could fail")
    # One that looks before it deletes has heeded only the error of that look.
    if not failed[-1].may_write and writes(operator.run.history.entries[failed[-1].index :]):
        with step("another sample is ready"):
            sample = operator.await_ready(operator.submit_again("second"))
        _delete_in_an_outage(operator, sample, "writes")


def _delete_in_an_outage(operator: Operator, sample: Sample, which: str) -> list[Call]:
    with operator.run.steps(f"it is deleted while the controller's {which} outside fail"):
        outage = disturb_calls(operator, "fail", only_writes=which == "writes")
        sample.delete()
        lasted = outlast_its_client(operator, sample, outage)

    with operator.run.steps("the service is back"):
        outage.release()

    Ending(operator, sample, extra_seconds=lasted).all_goes()
    return [each for each in outage.caught if isinstance(each, Call)]
