"""Deleting one object must not harm another of its kind, or what was made for that."""

from lastrites.contract.operator import Operator
from lastrites.contract.siblings import SHORT, TWIN, delete_one_of_two
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Select what to delete by the owner's UID, not by a prefix or a label that others have too."


def perform(operator: Operator, step: Steps) -> None:
    # One name begins with the other, which a careless match takes for the same.
    delete_one_of_two(operator, operator.cluster.unique(SHORT) + TWIN, lambda: operator.submit(SHORT))
