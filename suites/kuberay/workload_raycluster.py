"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

from lastrites import Operator, Steps, life_cycle


def raycluster(kuberay: Operator, step: Steps) -> None:
    """A RayCluster with fault tolerance is created and deleted, twice under one name."""
    life_cycle(kuberay, step)
