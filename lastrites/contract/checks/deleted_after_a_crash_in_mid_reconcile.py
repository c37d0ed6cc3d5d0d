"""An object must leave nothing behind if the controller crashes after any of its first writes for it."""

from lastrites.contract.mid_reconcile import delete_after_each_write
from lastrites.contract.needs import OWN_PROCESS
from lastrites.contract.operator import Operator
from lastrites.scenario.steps import Steps

NEEDS = (OWN_PROCESS,)
CURE = "Record what is about to be made before making it, or find it again by its name or its owner's UID."


def perform(operator: Operator, step: Steps) -> None:
    delete_after_each_write(operator, crash=True)
