"""The fake cloud and the fake providers, on their own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from fakes.cloud import Cloud
from fakes.providers import FAKE_CONFIG, FAKE_MACHINE, FINALIZER, Providers, provider_crds
from lastrites import eventually, never
from lastrites.errors import LastritesError
from lastrites.kube.kinds import NODE, SERVICE
from tests.command import lastrites


@pytest.fixture
def cloud(run):
    cloud = Cloud(run)
    yield cloud
    cloud.server.close()


@pytest.fixture
def service(sandbox):
    return sandbox.create(SERVICE.manifest("web", spec={"ports": [{"port": 80}]}))


def call(cloud, method, service, *nodes):
    url, token = cloud.environment.values()
    asked = {"service": service.latest, "nodes": nodes}
    return urllib3.request(
        "POST", f"{url}/{method}", json=asked, headers={"Authorization": f"Bearer {token}"}
    ).json()


def test_cloud_keeps_state(cloud, service):
    assert call(cloud, "GetLoadBalancer", service) == {"exists": False}
    assert "error" in call(cloud, "UpdateLoadBalancer", service, "a")
    status = call(cloud, "EnsureLoadBalancer", service, "a")["status"]
    assert call(cloud, "UpdateLoadBalancer", service, "b", "a") == {}
    assert cloud.balancer(service).latest["backends"] == ["a", "b"]
    assert call(cloud, "GetLoadBalancer", service) == {"exists": True, "status": status}
    call(cloud, "EnsureLoadBalancerDeleted", service)
    eventually(cloud.balancer(service).gone)


@pytest.mark.parametrize(
    "method", ["GetLoadBalancer", "EnsureLoadBalancer", "UpdateLoadBalancer", "EnsureLoadBalancerDeleted"]
)
@pytest.mark.parametrize("ending", ["release", "fail"])
def test_every_call_can_be_held_failed_and_inspected(cloud, service, method, ending):
    call(cloud, "EnsureLoadBalancer", service)
    cloud.fail(method, service)
    assert "error" in call(cloud, method, service)
    before = service.cluster.history.now
    held = cloud.hold(method, service)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(call, cloud, method, service)
        eventually(held.fired & cloud.called(method, service, since=before))
        never(cloud.called(method, service, since=before, answered=True))
        getattr(held, ending)()
        assert ("error" in reply.result()) == (ending == "fail")


@pytest.mark.parametrize("verb", ["hold", "fail", "called"])
def test_call_that_could_never_come_is_refused(cloud, sandbox, service, verb):
    await_call = getattr(cloud, verb)
    with pytest.raises(ValueError, match="has no EnsureBalancer"):
        await_call("EnsureBalancer", service)
    with pytest.raises(ValueError, match="is called for a Node"):
        await_call("InstanceExists", service)
    with pytest.raises(LastritesError, match="node-lifecycle controller is not running"):
        await_call("InstanceExists", sandbox.object(NODE, "n"))


@pytest.mark.parametrize(
    ("contract", "machine_ready", "config_ready"),
    [
        ("v1beta1", ["ready"], ["ready"]),
        ("v1beta2", ["initialization", "provisioned"], ["initialization", "dataSecretCreated"]),
    ],
)
def test_providers_act_only_once_a_machine_owns_the_object(
    run, sandbox, contract, machine_ready, config_ready
):
    sandbox.plane.install_crds(provider_crds(contract))
    run.lifetime.callback(Providers(sandbox, contract).queue.close)
    machine, config = sandbox.create_all(kind.manifest("m", spec={}) for kind in (FAKE_MACHINE, FAKE_CONFIG))
    never(machine.has_finalizer(FINALIZER) | config.has("status"))

    owner = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "name": "m", "uid": "1"}
    for each in (machine, config):
        each.patch({"metadata": {"ownerReferences": [owner]}})
    eventually(machine.has("status", *machine_ready) & machine.has("spec", "providerID"))
    eventually(config.has("status", *config_ready) & config.has("status", "dataSecretName"))
    eventually(machine.has_finalizer(FINALIZER))
    machine.delete()
    eventually(machine.gone)


ABOUT_NODES = """
import pytest
from lastrites import eventually, never
from lastrites.kube.kinds import NODE
from subjects.cloud_provider.nodes import UNINITIALIZED

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
TAINT = {"key": UNINITIALIZED, "effect": "NoSchedule"}

@pytest.mark.parametrize("fields", [
    pytest.param({"spec": {"taints": [TAINT]}, "status": READY}, id="node"),
    pytest.param({}, id="node-lifecycle"),
    pytest.param({"spec": {"podCIDR": "198.18.0.0/24"}, "status": READY}, id="route"),
])
def test_unasked(provider, fields):
    never(provider.cluster.create(NODE.manifest(provider.cluster.unique("n"), **fields)).gone)

def test_switched_off(provider):
    provider.start_controllers("route")
"""


def test_controller_that_never_started_gives_no_verdict(tmp_path):
    (tmp_path / "test_it.py").write_text(ABOUT_NODES)
    off = "cloud-provider=--configure-cloud-routes=false"
    ran = lastrites(tmp_path, "run", "test_it.py", "-n0", "--subject-flags", off)
    assert list(ran.verdicts.values()) == ["error"] * 4
    for controller in ("node", "node-lifecycle", "route"):
        assert f'provider.start_controllers("{controller}")' in ran.output
    assert "ignored a canary" in ran.output
