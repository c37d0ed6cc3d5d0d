"""In the small cluster, a wait on what only a full one has is an `error` that says so, and no verdict."""

import pytest

from lastrites import eventually
from lastrites.kube.kinds import CONFIG_MAP, PERSISTENT_VOLUME_CLAIM, POD
from lastrites.scenario.missing_controllers import explain_absence
from lastrites.scenario.outcomes import WrongState
from suites.core.pods import idle_pod_spec
from tests.command import pytest_in
from tests.test_full_cluster import CLAIM, CONTAINER, DEPLOYMENT

LABELS = {"app": "web"}
TEMPLATE = {"metadata": {"labels": LABELS}, "spec": {"containers": [CONTAINER]}}
WEB = DEPLOYMENT.manifest("web", spec={"selector": {"matchLabels": LABELS}, "template": TEMPLATE})


@pytest.fixture
def small(sandbox):
    sandbox.plane.await_builtin_controllers()
    return sandbox


def excuse(cluster, expected):
    with pytest.raises(WrongState) as wrong:
        eventually(expected, seconds=0.01)
    return explain_absence(cluster.run, wrong.value)


def test_workload_waits_for_its_controller_unless_it_has_merely_leaked(small):
    web = small.create(WEB)
    for expected in (
        web.has_condition("Available"),
        web.has("status", "replicas"),
        small.count(POD, 1, "", bool),
    ):
        assert "Deployment web waits for the Deployment controller" in excuse(small, expected)
    assert excuse(small, web.gone) is None
    assert excuse(small, web.has("metadata", "ownerReferences")) is None


def test_pod_waits_for_a_kubelet_only_if_it_has_a_node(small):
    spec = idle_pod_spec(small)
    bound, held = small.create_all(
        [POD.manifest("bound", spec=spec | {"nodeName": "n"}), POD.manifest("held", spec=spec)]
    )
    assert "waits for a scheduler and a kubelet" in excuse(small, held.has_condition("Ready"))
    held.hold()
    bound.delete()
    held.delete()
    assert "Pod bound waits for a kubelet" in excuse(small, bound.gone)
    assert excuse(small, held.gone) is None


def test_owner_waits_for_what_its_dependent_does(small):
    owner = small.create(CONFIG_MAP.manifest("owner"))
    metadata = {"ownerReferences": [owner.owner_reference(blockOwnerDeletion=True)]}
    claim = small.create(PERSISTENT_VOLUME_CLAIM.manifest("data", metadata, spec=CLAIM["spec"]))
    owner.delete(propagation="Foreground")
    eventually(claim.terminating)
    assert "data waits for the PVC protection controller" in excuse(small, owner.gone)


SCENARIOS = f"""
import pytest
from lastrites import eventually, known_bug

def unused_claim_goes(cluster):
    claim = cluster.create({CLAIM})
    claim.delete()
    eventually(claim.gone, symptom=claim.terminating)

@pytest.mark.full_cluster(feature_gates={{"APIServerIdentity": False}}, controller_manager=["--v=1"])
def test_full(cluster, controller_manager):
    assert not cluster.api.request("GET", "/apis/coordination.k8s.io/v1/leases")["items"]
    controller_manager.restart()
    eventually(controller_manager.logged('FLAG: --v="1"'))
    unused_claim_goes(cluster)

@known_bug("https://example.com/1", seen=["1.34.3"])
def test_small(cluster):
    unused_claim_goes(cluster)

@pytest.mark.full_cluster(since="1.99", api_server=["--from-the-future"])
def test_too_new(cluster): ...

@pytest.mark.full_cluster(api_server="--v=2")
def test_misspelt(cluster): ...

@pytest.mark.full_cluster(since=1.30)
def test_unquoted(cluster): ...

@pytest.mark.extended
def test_extended(cluster): ...
"""


def test_marks_decide_the_cluster_and_so_the_verdict(tmp_path):
    (tmp_path / "test_claims.py").write_text(SCENARIOS)
    ran = pytest_in(tmp_path, "-p", "lastrites.plugin")
    assert ran.verdicts == {
        "small": "error",
        "full": "pass",
        "too_new": "skipped",
        "misspelt": "error",
        "unquoted": "error",
    }
    assert "waits for the PVC protection controller" in ran.rows["small"]["message"]
    assert ran.rows["misspelt"]["message"] == "the mark full_cluster takes lists of flags"
