"""The life cycle that `lastrites explore` puts any subject's sample through."""

from pathlib import Path

from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.contract.template import change_between
from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.kube.manifests import read_manifests
from lastrites.scenario.assertions import eventually, settle
from lastrites.scenario.steps import Steps


def life_cycle(operator: Operator, step: Steps, changed: str | Path | None = None) -> None:
    """Create and delete the sample, twice under one name. `changed` is a file with a second version of it."""
    first, given = operator.template.sample, operator.run.build.changed_sample
    second = _second_version(Path(changed), first) if changed else given[-1] if given else None

    with step("the sample is created"):
        sample = operator.create()

    if second:
        for title, old, new in (("it is changed", first, second), ("it is changed back", second, first)):
            with step(title):
                sample.patch(sample.template.filled(change_between(old, new), sample.name))
                settle(canary=False)

    with step("it is deleted"):
        _delete(operator, sample)

    with step("it is created again under the same name"):
        sample = operator.await_ready(operator.submit_again())

    with step("the new one is deleted"):
        _delete(operator, sample)


def _delete(operator: Operator, sample: Sample) -> None:
    """What it leaves is for the explorer to judge, which knows what a run without faults leaves."""
    sample.delete()
    eventually(sample.gone, seconds=operator.timeout_seconds)


def _second_version(path: Path, first: Json) -> Json:
    versions = [each for each in read_manifests(path) if each["kind"] == first["kind"]]
    if not versions:
        raise BadInput(f"{path} holds no {first['kind']}, and so no second version of the sample")
    if not change_between(first, versions[-1]):
        raise BadInput(f"the {first['kind']} in {path} is the same as the sample")
    return versions[-1]
