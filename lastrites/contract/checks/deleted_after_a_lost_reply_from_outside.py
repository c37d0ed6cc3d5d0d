"""What was made outside must go although the reply to its creation never reached the controller."""

from lastrites.contract.needs import FAKE, INVENTORY
from lastrites.contract.operator import Operator
from lastrites.contract.outside_faults import delete_after_each_creation
from lastrites.scenario.steps import Steps

NEEDS = (FAKE, INVENTORY)
CURE = (
    "A create that failed may have succeeded. Find the thing by a name or a tag, not by an ID in the status."
)


def perform(operator: Operator, step: Steps) -> None:
    delete_after_each_creation(operator, crash=False)
