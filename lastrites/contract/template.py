"""What samples are made from: a file's objects, with their placeholders."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lastrites.environment.simulated.kubelet import KEEP_RUNNING
from lastrites.kube.kinds import Json, dig

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
_JOB_SIZE = {"parallelism", "completions"}


@dataclass(frozen=True)
class Template:
    sample: Json
    referents: Sequence[Json]  # the file's other objects, which are created first
    namespace: str
    namespace_metadata: Json  # a controller may serve only a namespace with some label
    can_be_ready: bool = True
    name_suffix: str = ""  # follows each `{name}`, so that two samples of one name can differ there

    def with_file(self, objects: Sequence[Json]) -> "Template":
        """For another version of the sample, whose file need not repeat the referents."""
        return replace(self, sample=objects[-1], referents=[*self.referents, *objects[:-1]])

    def filled(self, written: Json, name: str) -> Json:
        found: Json = _filled(written, name=name + self.name_suffix, namespace=self.namespace)
        return found

    def named(self, name: str) -> Json:
        manifest = self.filled(self.sample, name)
        return manifest | {"metadata": manifest["metadata"] | {"name": name}}


def at_work(manifest: Json) -> Json:
    """A simulated Job ends at once, and then holds nothing. A sample must be running when it is deleted."""
    manifest = copy.deepcopy(manifest)
    is_a_job = (manifest["apiVersion"], manifest["kind"]) == ("batch/v1", "Job")
    for job in [manifest.get("spec")] if is_a_job else _batch_jobs_in(manifest.get("spec")):
        if template := dig(job, "template"):
            metadata = template["metadata"] = template.get("metadata") or {}
            metadata["annotations"] = {KEEP_RUNNING: "true", **(metadata.get("annotations") or {})}
    return manifest


def values_in(manifest: Json) -> set[str]:
    """Those of its spec, or of whatever it has instead."""
    return set(_leaves(_content(manifest)))


def change_between(old: Json, new: Json) -> Json:
    """A merge patch of only what differs, so that what the server or the subject has filled in stays."""
    marks = [
        {name: it["metadata"].get(name) or {} for name in ("labels", "annotations")} for it in (old, new)
    ]
    return _merge_patch(_content(old) | {"metadata": marks[0]}, _content(new) | {"metadata": marks[1]})


def _content(manifest: Json) -> Json:
    return {name: value for name, value in manifest.items() if name not in _NOT_CONTENT}


def _merge_patch(old: Json, new: Json) -> Json:
    patch = {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
    nested = [name for name in patch if isinstance(old.get(name), dict) and isinstance(new.get(name), dict)]
    return patch | {name: _merge_patch(old[name], new[name]) for name in nested}


def _filled(value: Any, **words: str) -> Any:
    """With each `{name}` replaced."""
    if isinstance(value, str):
        for placeholder, word in words.items():
            value = value.replace(f"{{{placeholder}}}", word)
        return value
    if isinstance(value, list):
        return [_filled(each, **words) for each in value]
    if not isinstance(value, dict):
        return value
    for placeholder, word in words.items():
        if value == {placeholder: None}:  # how YAML reads it without quotes
            return word
    return {_filled(key, **words): _filled(each, **words) for key, each in value.items()}


def _batch_jobs_in(value: Any) -> Iterator[Json]:
    """One that says nothing of its size is more often a step, such as a migration, and has to finish."""
    if isinstance(value, dict) and value.keys() & _JOB_SIZE and dig(value, "template", "spec", "containers"):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _batch_jobs_in(each)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
