"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

from lastrites import Operator, Steps, life_cycle


def queuedjob(kueue: Operator, step: Steps) -> None:
    """A Job is queued, admitted and deleted, twice under one name."""
    life_cycle(kueue, step)
