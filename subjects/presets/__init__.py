"""KKP's preset controllers: by default our model of them, which every result is labelled with."""

from fakes.presets import MODELLED_VERSION, PRESET
from lastrites import Choice, Cluster, Installation, Subject, subject_fixture
from subjects.presets.build import SEED, obtain
from subjects.presets.seeds import TOPOLOGIES, Presets

__all__ = ["TOPOLOGIES", "Presets"]

SUBJECT = Subject(
    "presets",
    obtain,
    Choice("release", MODELLED_VERSION),
    quiet_seconds=0.15,
    retry_seconds=0.5,  # controller-runtime, and so the model, retries seven times within this
    release_origin="model",
    builtin_controllers="none",
    more_clusters=[SEED],
    keeps_running=True,
    secret_fields={PRESET.name: ("spec",)},
)


@subject_fixture(SUBJECT)
def presets(cluster: Cluster) -> Presets:
    """A master that is also a seed, a standalone seed, and the preset controllers of both."""
    return Presets(cluster, Installation.of(cluster.run))
