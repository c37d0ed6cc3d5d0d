"""What a scenario's clean-up says of the finalizers that it strips."""

from lastrites.kube.kinds import CONFIG_MAP
from lastrites.scenario.cleanup import sweep


def test_only_a_controllers_finalizers_are_named(sandbox):
    held = {"finalizers": ["example.com/bucket", "kubernetes.io/other"]}
    sandbox.create_all([CONFIG_MAP.manifest("a", held), CONFIG_MAP.manifest("b", held)])
    sandbox.create(CONFIG_MAP.manifest("held-by-the-scenario")).hold()
    (warning,) = sweep(sandbox.recorder, sandbox.history)
    assert "had to strip example.com/bucket from ConfigMap a, ConfigMap b," in warning
    assert sandbox.api.items(CONFIG_MAP, sandbox.namespace) == []
