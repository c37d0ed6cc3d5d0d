"""Our Clusters, under the rules of a full KKP's webhook. They were read in v2.26.0: none of it runs."""

from contextlib import closing

import pytest

from fakes.presets import CLUSTER
from lastrites import Cluster, Installation, Kind, timeouts
from lastrites.environment.environment import Environment
from lastrites.errors import LastritesError
from lastrites.kube.api import Refused
from lastrites.scenario.run import ScenarioRun
from lastrites.settings import Settings
from subjects.presets import SUBJECT, Presets

ADMISSION = "admissionregistration.k8s.io/v1"
POLICY = Kind(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False)
BINDING = Kind(ADMISSION, f"{POLICY.name}Binding", "validatingadmissionpolicybindings", namespaced=False)
SETTINGS = {"PROJECT": "abc123", "DATACENTER": "byo-shared", "SEED_DATACENTER": "byo-standalone"}


def enforce(api, datacenter):
    rules = [
        "object.metadata.labels['project-id'] == 'abc123'",
        "has(object.spec.cloud.bringyourown)",
        f"object.spec.cloud.dc == '{datacenter}'",
    ]
    creations = {"apiGroups": [CLUSTER.group], "apiVersions": ["*"], "resources": [CLUSTER.plural]}
    spec = {
        "matchConstraints": {"resourceRules": [creations | {"operations": ["CREATE"]}]},
        "validations": [{"expression": each} for each in rules],
    }
    api.create(POLICY.manifest("kkp", spec=spec))
    api.create(BINDING.manifest("kkp", spec={"policyName": "kkp", "validationActions": ["Deny"]}))

    def in_force():
        try:
            api.create(CLUSTER.manifest("probe", spec={}), dryRun="All")
        except Refused:
            return True

    timeouts.poll(in_force, 120, lambda: "the policy has no effect")


def test_clusters_are_accepted_once_the_installation_is_described(monkeypatch):
    with closing(Environment(Settings())) as environment:
        environment.prepare([SUBJECT])
        with ScenarioRun(environment, SUBJECT) as run:
            presets = Presets(Cluster(run), Installation.of(run))
            for topology, seed in presets.seeds.items():
                enforce(seed.api, f"byo-{topology}")
            preset = presets.create()
            for name, value in SETTINGS.items():
                with pytest.raises(LastritesError, match=f"(?s)denied.*LASTRITES_KKP_{name}"):
                    presets.link(preset, "standalone" if "SEED" in name else "shared")
                monkeypatch.setenv(f"LASTRITES_KKP_{name}", value)
            for topology in ("shared", "standalone"):
                presets.link(preset, topology)
                presets.link(preset, topology, "unlabelled", labels={})
