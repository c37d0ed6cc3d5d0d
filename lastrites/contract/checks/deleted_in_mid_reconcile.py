"""An object that is deleted after any of the controller's first writes must leave nothing behind."""

from lastrites.contract.mid_reconcile import delete_after_each_write
from lastrites.contract.needs import OWN_PROCESS
from lastrites.contract.operator import Operator
from lastrites.scenario.steps import Steps

NEEDS = (OWN_PROCESS,)
CURE = "Find what to delete by its name or its owner's UID, not by a record that is written afterwards."


def perform(operator: Operator, step: Steps) -> None:
    delete_after_each_write(operator, crash=False)
