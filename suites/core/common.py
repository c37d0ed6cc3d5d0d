"""What this suite's scenarios share."""

import pytest

from lastrites import Cluster, Condition, Kind, Object, timeouts
from lastrites.kube.api import Refused
from lastrites.kube.kinds import Json
from suites.core import manifests

UPSTREAM = "https://github.com/kubernetes/kubernetes"

#: Runs a scenario twice: under its own id with the race, and as ID[control] without it, which must pass.
with_control = pytest.mark.parametrize(
    "raced", [pytest.param(True, id=pytest.HIDDEN_PARAM), pytest.param(False, id="control")]
)
RACED = ""  # the first of those, for `known_bug(only=...)`


def is_owned_by(owner: Object, found: Json) -> bool:
    return any(each["uid"] == owner.uid for each in found["metadata"].get("ownerReferences", []))


def dependents(cluster: Cluster, owner: Object, count: int, kind: Kind) -> Condition:
    return cluster.count(kind, count, f"that {owner} owns", lambda found: is_owned_by(owner, found))


def install_widgets(cluster: Cluster) -> tuple[Kind, Object]:
    """A custom kind of the scenario's own, once it is served, and its CRD."""
    kind, definition = manifests.widgets(cluster.unique("core"))
    crd = cluster.create(definition)
    await_answer(cluster, kind.manifest("any"), 201)
    return kind, crd


def await_answer(cluster: Cluster, manifest: Json, *codes: int) -> None:
    """Wait until creating this would get such an answer. That comes from caches, which no watch shows."""
    trial = manifest | {"metadata": manifest["metadata"] | {"namespace": cluster.namespace}}

    def answer() -> int:
        try:
            cluster.plane.api.create(trial, dryRun="All")
        except Refused as refusal:
            return refusal.code
        return 201

    timeouts.poll(
        lambda: answer() in codes,
        timeouts.ASSERTION,
        lambda: f"creating a {manifest['kind']} answers {answer()}, not {codes[0]}",
    )
