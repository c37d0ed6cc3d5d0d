"""Clusters on a shared master/seed carry `presetInvalidated: deleted` although their Preset exists.

The reporter did not know the trigger. Deleting the Preset and creating it again gives exactly that
state, so that trigger is inferred. Unless you bring KKP, the subject here is our model of it.
"""

import pytest

from fakes.presets import MARK, PRESET_NAME, USES_PRESET_LABEL, WORKER_LABEL
from lastrites import Steps, eventually, known_bug, never, settle
from lastrites.history.conditions import any_of
from subjects.presets import TOPOLOGIES, Presets

REPORT = "https://github.com/kubermatic/kubermatic/issues/13837"
pytestmark = pytest.mark.report("A Preset that exists is reported as deleted", REPORT)


@known_bug(
    REPORT,
    seen=["2.26.0"],
    only="shared",
    symptom="After a Preset is deleted and created again, its Clusters still say `presetInvalidated: "
    "deleted`.",
    workaround="Remove that annotation from the Clusters.",
)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_recreated_preset_is_not_reported_deleted(presets: Presets, step: Steps, topology: str) -> None:
    """Once a Preset exists again, none of its Clusters may say that it was deleted."""
    with step("a Cluster is linked to a Preset"):
        preset = presets.create()
        old = presets.link(preset, topology, "old")

    with step("the Preset is deleted, slowly enough for every controller to notice"):
        preset.hold()
        preset.delete()
        settle()
        preset.release()
        eventually(preset.gone & presets.copy(preset, topology).gone)

    with step("it is created again, and a new Cluster is linked to it"):
        preset = presets.create()
        new = presets.link(preset, topology, "new")

    with step("no Cluster is marked"):
        never(new.marked)
        eventually(old.unmarked, symptom=preset.live & old.marked)


@known_bug(
    REPORT,
    seen=["2.26.0"],
    symptom="A Cluster says `presetInvalidated: deleted` although its Preset exists, even after the "
    "controllers restart.",
    workaround="Remove that annotation from the Cluster.",
)
def test_stale_mark_on_a_live_preset_is_cleared(presets: Presets, step: Steps) -> None:
    """The reporter's state must heal: a mark whose Preset exists has to go."""
    with step("with the controllers down, a Preset exists and its Cluster is marked"):
        presets.stop()
        preset = presets.create()
        cluster = presets.link(preset, "shared", annotations={MARK: "deleted"})

    with step("the controllers start, and the mark goes"):
        presets.start()
        eventually(cluster.unmarked, symptom=presets.synchronized(preset) & cluster.marked)


@known_bug(
    REPORT,
    seen=["2.26.0"],
    only="standalone",
    symptom="Clusters on a standalone seed are never told that their Preset was deleted.",
    workaround="Set the annotation `presetInvalidated: deleted` on those Clusters by hand.",
)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_deleted_preset_is_reported_on_its_clusters(presets: Presets, step: Steps, topology: str) -> None:
    """A Cluster must be marked when its Preset is deleted, on either kind of seed."""
    with step("a Cluster is linked to a Preset"):
        preset = presets.create()
        cluster = presets.link(preset, topology)

    with step("the Preset is deleted, slowly enough for every controller to notice"):
        preset.hold()
        preset.delete()
        settle()
        preset.release()

    with step("the Cluster is marked"):
        eventually(cluster.marked, symptom=presets.copy(preset, topology).gone & cluster.unmarked)


@known_bug(
    REPORT,
    seen=["2.26.0"],
    symptom="Clusters are never told of a Preset that was created and deleted while the synchronizer was "
    "down.",
    workaround="Set the annotation `presetInvalidated: deleted` on those Clusters by hand.",
)
def test_preset_deleted_before_it_was_synced_is_reported(presets: Presets, step: Steps) -> None:
    """A Cluster must be marked even if its Preset came and went while the synchronizer was down."""
    with step("with the synchronizer down, a Preset is created, linked and deleted"):
        presets.synchronizer.stop()
        preset = presets.create()
        cluster = presets.link(preset, "shared")
        preset.delete()

    with step("the synchronizer starts, and the Cluster is marked"):
        presets.synchronizer.start()
        eventually(cluster.marked, symptom=preset.gone & cluster.unmarked)


def test_preset_is_mirrored_to_every_seed(presets: Presets, step: Steps) -> None:
    """A standalone seed's copy follows the master's Preset, and goes with it."""
    with step("a new Preset is copied"):
        preset = presets.create()
        copy = presets.copy(preset, "standalone")
        eventually(copy.where("has the master's spec", lambda found: found["spec"] == preset.latest["spec"]))

    with step("a change is copied"):
        preset.patch({"metadata": {"labels": {"team": "blue"}}, "spec": {"enabled": False}})
        eventually(
            copy.has("metadata", "labels", "team", value="blue") & copy.has("spec", "enabled", value=False)
        )

    with step("the Preset is deleted, and its copy goes"):
        preset.delete()
        eventually(preset.gone & copy.gone)


def test_only_linked_clusters_are_marked(presets: Presets, step: Steps) -> None:
    """Deleting a Preset leaves alone the Clusters that do not use it."""
    with step("one Cluster is linked to a Preset, and three only look as if they were"):
        preset, another = presets.create(), presets.create("another")
        linked = presets.link(preset, "shared")
        bystanders = [
            presets.link(preset, "shared", "unlabelled", labels={}),
            presets.link(preset, "shared", "other", annotations={PRESET_NAME: another.name}),
            presets.link(preset, "shared", "worker", labels={USES_PRESET_LABEL: "true", WORKER_LABEL: "w"}),
        ]

    with step("the Preset is deleted, and the linked Cluster is marked"):
        preset.hold()
        preset.delete()
        eventually(linked.marked)
        preset.release()

    with step("the others are untouched"):
        never(any_of(each.marked | each.gone for each in bystanders))


def test_live_preset_is_never_reported_deleted(presets: Presets, step: Steps) -> None:
    """Nothing short of deleting the master's Preset marks a Cluster."""
    with step("a Cluster on each seed is linked to a Preset"):
        preset = presets.create()
        shared, standalone = (presets.link(preset, topology) for topology in TOPOLOGIES)
        copy = presets.copy(preset, "standalone")

    with step("the Preset changes"):
        preset.label("team", "blue")
        eventually(copy.has("metadata", "labels", "team", value="blue"))

    with step("its copy on the standalone seed is deleted"):
        copy.delete()
        settle()

    with step("each controller restarts"):
        for controller in presets.controllers:
            controller.restart()
        eventually(presets.synchronized(preset))

    with step("neither Cluster was marked at any revision"):
        never(shared.marked | standalone.marked)
