"""The preset model must do what the real KKP v2.26.0 controllers were recorded doing."""

import json
from pathlib import Path

import pytest

from fakes.presets import CLUSTER, MARK, PRESET, PRESET_NAME, USES_PRESET_LABEL, WORKER_LABEL
from lastrites import Installation, eventually, settle
from lastrites.environment.environment import Environment
from lastrites.history.entries import Write
from lastrites.kube.api import Refused
from lastrites.kube.manifests import load_manifests
from lastrites.names import OWNER_LABEL
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.run import ScenarioRun
from lastrites.settings import Settings
from subjects.presets import SUBJECT
from subjects.presets.seeds import Presets, cluster_manifest, preset_manifest

RECORDINGS = json.loads((Path(__file__).parent / "data" / "kkp_recordings.json").read_text())
REAL_CRDS = Path(__file__).parents[2] / "shared" / "kkp" / "crds"
TOPOLOGY = {"master": "shared", "standalone": "standalone"}
SERVER = {"cluster": "master", "seed": "standalone"}
HOLD = "example.com/hold"


@pytest.fixture(scope="module")
def preset_environment():
    environment = Environment(Settings())
    environment.prepare([SUBJECT])
    yield environment
    environment.close()


@pytest.fixture
def presets(preset_environment):
    with ScenarioRun(preset_environment, SUBJECT) as run:
        yield Presets(Cluster(run), Installation.of(run))


class Replay:
    """Carries out the recordings' actions, which are sentences."""

    def __init__(self, presets):
        self.presets, self.name = presets, presets.master.unique("recorded")
        self.preset = presets.master.object(PRESET, self.name)
        self.clusters = {server: {} for server in TOPOLOGY}

    def do(self, action):
        preset, controllers = self.preset, self.presets.controllers
        actions = {
            "create the Preset on the master with labels a and b and annotation note": lambda: self.create(
                labels={"a": "1", "b": "2"}, annotations={"note": "x"}
            ),
            "create the Preset on the master": self.create,
            "create the Preset again": self.create,
            "a linked Cluster 'old' on each seed": lambda: self.link_everywhere("old"),
            "a linked Cluster 'new' on each seed": lambda: self.link_everywhere("new"),
            "on the master, remove label b and change spec.projects": lambda: preset.patch(
                {"metadata": {"labels": {"b": None}}, "spec": {"projects": ["p2"]}}
            ),
            "add a label to the master's Preset": lambda: preset.label("a", "1"),
            "delete the Preset on the master": preset.delete,
            f"add finalizer {HOLD} to the master's Preset and delete it": self.hold_and_delete,
            f"remove {HOLD}": lambda: preset.release(HOLD),
            "remove the live master Preset's finalizers": preset.strip_finalizers,
            "delete the copy on the standalone seed": self.presets.copy(preset, "standalone").delete,
            "on the master, create Clusters 'unlabelled' (no is-credential-preset), 'other' (presetName of "
            "another Preset) and 'worker' (label worker-name=w)": self.add_bystanders,
            "stop the synchronizer": controllers.synchronizer.stop,
            "start the synchronizer": controllers.synchronizer.start,
            "stop the master's preset controller": controllers.seeds["cluster"].stop,
            "start the master's preset controller": controllers.seeds["cluster"].start,
        }
        joined = action.replace(", and ", "; ").replace(" and delete the Preset", "; delete the Preset")
        for part in joined.split("; "):
            actions[part]()

    def create(self, **metadata):
        spec = {"openstack": {"domain": "d", "password": "p", "username": "u"}, "projects": ["p1"]}
        self.presets.master.create(PRESET.manifest(self.name, metadata, spec=spec))

    def hold_and_delete(self):
        self.preset.hold(HOLD)
        self.preset.delete()

    def link(self, server, name, **metadata):
        self.clusters[server][name] = self.presets.link(self.preset, TOPOLOGY[server], name, **metadata)

    def link_everywhere(self, name):
        for server in TOPOLOGY:
            self.link(server, name)

    def add_bystanders(self):
        self.link("master", "unlabelled", labels={})
        self.link("master", "other", annotations={PRESET_NAME: "another"})
        self.link("master", "worker", labels={USES_PRESET_LABEL: "true", WORKER_LABEL: "w"})

    def state(self):
        return {server: self.state_of(server) for server in TOPOLOGY}

    def state_of(self, server):
        api = self.presets.seed(TOPOLOGY[server]).api
        found = api.get(PRESET, self.name)
        metadata = found and found["metadata"]
        return {
            "preset": found
            and {
                "terminating": "deletionTimestamp" in metadata,
                "finalizers": metadata.get("finalizers", []),
                "labels": {key: value for key, value in metadata["labels"].items() if key != OWNER_LABEL},
                "annotations": metadata.get("annotations", {}),
                "spec": found["spec"],
            },
            MARK: {
                name: api.get(CLUSTER, each.name)["metadata"]["annotations"].get(MARK)
                for name, each in self.clusters[server].items()
            },
        }


def distinct_writes(entries):
    return {
        (each.actor.removesuffix(" (seed)"), SERVER[each.cluster], each.verb, each.resource, each.code)
        for each in entries
        if isinstance(each, Write) and each.actor != "scenario" and not each.canary
    }


@pytest.mark.parametrize("case", RECORDINGS["cases"])
def test_model_gives_the_recorded_states_and_writes(presets, case):
    replay, history = Replay(presets), presets.master.history
    for step in RECORDINGS["cases"][case]:
        began = history.now
        replay.do(step["do"])
        settle()
        recorded = {(w["by"], w["on"], w["verb"], w["resource"], w["code"]) for w in step["distinct_writes"]}
        assert replay.state() == step["then"], step["do"]
        assert distinct_writes(history.entries[began:]) == recorded, step["do"]


def test_plain_delete_marks_the_shared_seed_only(presets):
    """On the shared seed this is a race, which the real controller won every time. One win is asked here."""
    linked = {server: [] for server in TOPOLOGY}
    for trial in range(RECORDINGS["plain_delete"]["trials"]):
        preset = presets.create(f"plain-{trial}")
        for server, topology in TOPOLOGY.items():
            linked[server].append(presets.link(preset, topology, f"linked-{trial}"))
        preset.delete()
        eventually(preset.gone)
    settle()
    now = presets.master.history.now
    marked = {server: sum(each.marked.holds(now) for each in linked[server]) for server in TOPOLOGY}
    print(marked)
    assert marked["standalone"] == RECORDINGS["plain_delete"]["marked"]["standalone"]
    assert marked["master"] > 0


@pytest.mark.skipif(not REAL_CRDS.is_dir(), reason="KKP's own CRDs are not beside this checkout")
def test_real_crds_accept_our_objects(tmp_path):
    environment = Environment(Settings(results=tmp_path))
    try:
        environment.prepare([])
        plane = environment.plane()
        plane.install_crds(load_manifests(*sorted(REAL_CRDS.glob("*.yaml"))))
        plane.api.create(preset_manifest("ours"), fieldValidation="Strict")
        plane.api.patch(PRESET, "ours", {"spec": {"enabled": False}})
        plane.api.create(cluster_manifest("ours", {}), fieldValidation="Strict")
        assert plane.api.get(PRESET, "ours")["spec"]["enabled"] is False
        with pytest.raises(Refused, match="Required value"):
            plane.api.create(CLUSTER.manifest("empty", spec={}))
    finally:
        environment.close()
