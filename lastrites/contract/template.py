"""The placeholders in a sample's file, and the values that it holds."""

from collections.abc import Iterator
from typing import Any

from lastrites.environment.simulated.kubelet import KEEP_RUNNING
from lastrites.kube.kinds import Json, dig


def filled(value: Any, **words: str) -> Any:
    """With each `{name}` replaced."""
    if isinstance(value, str):
        for placeholder, word in words.items():
            value = value.replace(f"{{{placeholder}}}", word)
        return value
    if isinstance(value, list):
        return [filled(each, **words) for each in value]
    if not isinstance(value, dict):
        return value
    for placeholder, word in words.items():
        if value == {placeholder: None}:  # how YAML reads it without quotes
            return word
    return {filled(key, **words): filled(each, **words) for key, each in value.items()}


def at_work(manifest: Json) -> Json:
    """A simulated Job ends at once, and then holds nothing. A sample must be running when it is deleted."""
    template = dig(manifest, "spec", "template")
    if (manifest["apiVersion"], manifest["kind"]) == ("batch/v1", "Job") and template:
        metadata = template["metadata"] = template.get("metadata") or {}
        metadata["annotations"] = {**(metadata.get("annotations") or {}), KEEP_RUNNING: "true"}
    return manifest


def values_in(manifest: Json) -> set[str]:
    """Those of its spec, or of whatever it has instead."""
    content = [each for name, each in manifest.items() if name not in ("apiVersion", "kind", "metadata")]
    return set(_leaves(content))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
