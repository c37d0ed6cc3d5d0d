"""The garbage collector's three ways to delete an owner.

https://kubernetes.io/docs/concepts/architecture/garbage-collection/#cascading-deletion
"""

import pytest

from lastrites import Cluster, Steps, eventually, never
from lastrites.kube.kinds import CONFIG_MAP


@pytest.mark.parametrize("policy", ["background", "foreground", "orphan"])
def test_deleting_an_owner(cluster: Cluster, step: Steps, policy: str) -> None:
    """Each propagation policy treats a dependent as the documentation says."""
    with step("an owner has a dependent that is slow to go"):
        owner = cluster.create(CONFIG_MAP.manifest("owner"))
        reference = owner.owner_reference(blockOwnerDeletion=True)
        dependent = cluster.create(CONFIG_MAP.manifest("dependent", {"ownerReferences": [reference]}))
        dependent.hold()

    if policy == "background":
        with step("the owner goes at once, and the dependent follows"):
            owner.delete(propagation="Background")
            eventually(owner.gone & dependent.terminating)
            dependent.release()
            eventually(dependent.gone)

    elif policy == "foreground":
        with step("the owner waits for the dependent"):
            owner.delete(propagation="Foreground")
            eventually(dependent.terminating)
            never(owner.gone)
            dependent.release()
            eventually(owner.gone & dependent.gone)

    else:
        with step("the owner goes, and the dependent stays without it"):
            owner.delete(propagation="Orphan")
            eventually(owner.gone & dependent.has("metadata", "ownerReferences", value=None))
            never(dependent.terminating)
