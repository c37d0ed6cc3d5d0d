"""KKP's preset controllers: by default our model of them, which every result is labelled with."""

from functools import partial

from fakes.presets import MODELLED_VERSION, PRESET
from lastrites import Cluster
from lastrites.plugin.scenarios import subject_fixture
from lastrites.scenario.stage import Stage
from lastrites.subject import Choice, Subject
from subjects.presets.controllers import footprint, make_controllers, obtain
from subjects.presets.world import TOPOLOGIES, Presets

__all__ = ["TOPOLOGIES", "Presets"]

SUBJECT = Subject(
    "presets",
    obtain,
    Choice("release", MODELLED_VERSION),
    quiet_seconds=0.15,
    retry_seconds=0.5,  # controller-runtime, and so the model, retries seven times within this
    release_origin="model",
    needs_builtin_controllers=False,
    needs_seed=True,
    secret_fields={PRESET.name: ("spec",)},
    footprint=footprint,
)


@subject_fixture(SUBJECT)
def presets(lastrites_stage: Stage, cluster: Cluster) -> Presets:
    """A master that is also a seed, a standalone seed, and the preset controllers of both."""
    stage, seeds = lastrites_stage, {"shared": cluster}
    if stage.lab.backend.has_seed:
        seeds["standalone"] = Cluster(stage, "seed")
    controllers = stage.lab.resident(
        partial(make_controllers, stage, [each.plane for each in seeds.values()])
    )
    world = Presets(seeds, controllers)
    world.start()
    stage.canaries.append(world.canary)
    return world
