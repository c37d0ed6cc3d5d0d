"""The life cycle that `lastrites explore` puts any subject's sample through."""

from pathlib import Path

from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.kube.manifests import read_manifests
from lastrites.scenario.assertions import eventually, settle
from lastrites.scenario.steps import Steps

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def life_cycle(operator: Operator, step: Steps, changed: str | Path | None = None) -> None:
    """Create and delete the sample, twice under one name. `changed` is a file with a second version of it."""
    first = _content(operator.cluster.run.build.samples[-1])
    second = _second_version(Path(changed), operator.kind.name, first) if changed else None

    with step("the sample is created"):
        sample = operator.create()

    if second:
        for title, old, new in (("it is changed", first, second), ("it is changed back", second, first)):
            with step(title):
                sample.patch(_merge_patch(old, new))
                settle(canary=False)

    with step("it is deleted"):
        _delete(operator, sample)

    with step("it is created again under the same name"):
        sample = operator._submit_again("sample")
        operator._await_ready(sample)

    with step("the new one is deleted"):
        _delete(operator, sample)


def _delete(operator: Operator, sample: Sample) -> None:
    """What it leaves is for the explorer to judge, which knows what a run without faults leaves."""
    sample.delete()
    eventually(sample.gone, seconds=operator.timeout_seconds)


def _second_version(path: Path, kind: str, first: Json) -> Json:
    versions = [_content(each) for each in read_manifests(path) if each["kind"] == kind]
    if not versions:
        raise BadInput(f"{path} holds no {kind}, and so no second version of the sample")
    if versions[-1] == first:
        raise BadInput(f"the {kind} in {path} is the same as the sample, apart from its metadata")
    return versions[-1]


def _content(manifest: Json) -> Json:
    return {name: value for name, value in manifest.items() if name not in _NOT_CONTENT}


def _merge_patch(old: Json, new: Json) -> Json:
    """Only what differs, so that what the server or the subject has filled in stays."""
    patch = {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
    nested = [name for name in patch if isinstance(old.get(name), dict) and isinstance(new.get(name), dict)]
    return patch | {name: _merge_patch(old[name], new[name]) for name in nested}
