import pytest

from fakes.presets import MARK, PRESET_NAME, USES_PRESET_LABEL, WORKER_LABEL  # noqa: F401
from fakes.providers import FAKE_CONFIG, FAKE_MACHINE  # noqa: F401
from lastrites import (
    Cluster,
    Condition,
    Kind,
    Object,
    Steps,
    eventually,
    known_bug,
    let_time_pass,
    never,
    provoked,
    settle,
)
from lastrites.explore.replay import Plan, plugins_of, replay  # noqa: F401
from lastrites.kube.kinds import CONFIG_MAP, CRD, NODE, POD, SERVICE_ACCOUNT, Json, dig  # noqa: F401
from subjects.cloud_provider import RESYNC_SECONDS, CloudProvider, Service  # noqa: F401
from subjects.cluster_api import ClusterApi
from subjects.presets import TOPOLOGIES, Presets
from suites.core.pods import idle_pod_spec

SECRET = Kind("v1", "Secret", "secrets", namespaced=True)


def offers(thing, names):
    assert [name for name in names.split() if not hasattr(thing, name)] == []


@pytest.mark.report("A finalizer keeps an object", "https://example.com/report")
@known_bug("https://example.com/bug", affects=[">=1.20"], seen=["1.34.3"], passed=["1.19.0"], disputed="meant")
def test_held_secret_goes(cluster: Cluster, step: Steps) -> None:
    """A Secret must go, although a finalizer holds it."""
    with step("a held Secret is deleted"):
        secret = cluster.create(SECRET.manifest(cluster.unique("held")))
        secret.hold()
        secret.delete()

    with step("it goes"):
        eventually(secret.gone, symptom=secret.terminating, seconds=20)


def test_objects_and_conditions(cluster: Cluster) -> None:
    """Every action and condition must do what its name says."""
    made = cluster.create(CONFIG_MAP.manifest("one"))
    made.patch({"data": {"a": "b"}})
    made.annotate("note", "x")
    made.label("team", "blue")
    made.hold()
    assert isinstance(made, Object)
    assert isinstance(made.exists, Condition)
    eventually(made.live & made.has("data", "a", value="b") & ~made.gone)
    eventually(made.where("is blue", lambda it: dig(it, "metadata", "labels", "team") == "blue"))
    made.strip_owners()
    made.delete()
    let_time_pass(0.1, "the finalizer has time to fail")
    settle()
    never(made.gone | ~made.exists & made.terminating)
    made.strip_finalizers()
    assert provoked(made.gone | cluster.object(CONFIG_MAP, "one").gone)
    offers(made, "release has_finalizer has_condition event write_refused")
    offers(cluster, "objects count refuse")
    assert idle_pod_spec(cluster)["containers"]


def test_cluster_api(capi: ClusterApi) -> None:
    """A MachineSet must make its Machine."""
    eventually(capi.machine_set(replicas=1).only_machine().live)
    offers(capi, "machine_deployment machine connect_nodes node_for")
    offers(capi.manager, "stop start restart logged")


def test_cloud_provider(provider: CloudProvider) -> None:
    """A Service must go."""
    service = provider.service()
    service.delete()
    eventually(service.gone)
    offers(provider, "nodes manager")
    offers(provider.cloud, "hold fail")


def test_presets(presets: Presets) -> None:
    """A Preset must reach each seed."""
    preset = presets.create()
    for topology in TOPOLOGIES:
        eventually(presets.copy(preset, topology).exists)
    offers(presets, "link controllers")
