"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

from lastrites import Steps, eventually
from subjects.presets import Presets


def preset(presets: Presets, step: Steps) -> None:
    """A Preset is created, used on every seed, changed and deleted."""
    with step("a Preset is created, and a Cluster on each seed is linked to it"):
        preset = presets.create()
        copies = [presets.copy(preset, topology) for topology in presets.seeds]
        for topology in presets.seeds:
            presets.link(preset, topology)

    with step("it is changed"):
        preset.label("team", "blue")
        for copy in copies:
            eventually(copy.has("metadata", "labels", "team", value="blue"))

    with step("it is deleted"):
        preset.delete()
        for copy in copies:
            eventually(copy.gone)
