"""The kind back end up to the point at which a cluster exists. No control plane starts here."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from packaging.version import Version

from lastrites import timeouts
from lastrites.environment.embedded.programs import DEFAULT_KUBERNETES, PACKAGE
from lastrites.environment.kind import tools as kind_tools
from lastrites.environment.kind.backend import KindBackend
from lastrites.environment.kind.cluster import CONFIG
from lastrites.environment.kind.images import node_image
from lastrites.errors import BadInput
from lastrites.host import conda, identity
from lastrites.host.commands import ask
from lastrites.settings import Settings
from tests.command import LASTRITES, child_env, executable, execute, lastrites
from tests.offline import Offline
from tests.stand_in_kind import StandIn
from tests.stand_in_kind.kind import FLAGS

ONE_SCENARIO = ("run", "suites/core/test_owners.py", "-k", "orphan", "--backend", "kind")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    stand_in = StandIn(tmp_path / "stand-in")
    for name, value in stand_in.env.items():
        monkeypatch.setenv(name, value)
    return stand_in


@pytest.fixture(scope="module")
def real_kind():
    """Only ever asked for help, which needs no engine."""
    return conda.install("kubernetes-kind").program("kind")


@pytest.mark.parametrize("command", FLAGS)
def test_real_kind_has_every_flag_that_the_stand_in_accepts(real_kind, command):
    said = ask(real_kind, *command.split(), "--help")
    assert f"kind {command} [flags]" in said
    assert set(FLAGS[command]) <= set(re.findall(r"--[a-z]+(?= string)", said))


def test_kubeadm_accepts_our_patch(tmp_path):
    server = conda.install(PACKAGE, DEFAULT_KUBERNETES)
    (patch,) = map(json.loads, CONFIG["kubeadmConfigPatches"])
    head = {"apiVersion": "kubeadm.k8s.io/v1beta3", "kubernetesVersion": f"v{server.version}"}

    def validate(fields):
        (tmp_path / "kubeadm.yaml").write_text(json.dumps(head | fields))
        return execute(
            tmp_path, server.program("kubeadm"), "config", "validate", "--config=kubeadm.yaml"
        ).code

    assert validate(patch) == 0
    assert validate(patch | {"controllerManagers": {}}) != 0


@pytest.mark.parametrize(
    ("series", "version"), [("1.37", "1.37.0"), ("1.34", "1.34.3"), ("1.33", "1.33.7"), ("1.33.4", "1.33.4")]
)
def test_kubernetes_picks_a_pinned_image(series, version):
    assert node_image(series)[0] == version
    assert re.fullmatch(rf"kindest/node:v{version}@sha256:[0-9a-f]{{64}}", node_image(series)[1])


@pytest.mark.parametrize("series", ["1.3", "1.34.1"])
def test_version_without_an_image_names_those_that_have_one(series):
    with pytest.raises(BadInput, match=r"1\.34\.3.*--kind-image"):
        node_image(series)


def test_no_engine_on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("KIND_EXPERIMENTAL_PROVIDER", raising=False)
    with pytest.raises(
        kind_tools.NoEngine, match=r"no docker or nerdctl or podman on PATH.\n--backend embedded"
    ):
        kind_tools.find_engine()


def test_engine_that_is_down_stops_the_run_before_kind_is_called(stand_in, tmp_path):
    executable(stand_in.docker, "echo 'Cannot connect to the daemon' >&2; exit 1")
    ran = lastrites(tmp_path, *ONE_SCENARIO)
    assert ran.code == 1
    assert "Cannot connect to the daemon" in ran.output
    assert "--backend embedded" in ran.output
    assert "Traceback" not in ran.output
    assert stand_in.calls == []


def test_engine_that_hangs(stand_in, monkeypatch):
    executable(stand_in.docker, "exec sleep 60")
    monkeypatch.setattr(timeouts, "scale", 0.01)
    with pytest.raises(kind_tools.NoEngine, match="`docker info` did not answer"):
        kind_tools.find_engine()


def test_old_kind_on_path_gives_way_to_conda_forges(stand_in, real_kind):
    assert kind_tools.find_kind() == stand_in.kind
    executable(stand_in.kind, "echo kind v0.17.0 go1.19.2 linux/amd64")
    assert kind_tools.find_kind() == real_kind


@pytest.mark.parametrize(
    ("kubernetes", "podman", "needed"),
    [
        ("1.35", "5.6.0", "0.27.0"),
        ("1.36", "5.6.0", "0.32.0"),
        ("1.37", "5.6.0", "0.33.0"),
        ("1.35", "6.0.1", "0.33.0"),
    ],
)
def test_the_image_and_the_engine_decide_which_kind_will_do(
    stand_in, monkeypatch, kubernetes, podman, needed
):
    executable(stand_in.bin / "podman", f"echo podman version {podman}")
    monkeypatch.setenv("KIND_EXPERIMENTAL_PROVIDER", "podman")
    executable(stand_in.kind, "echo kind v0.27.0")
    backend = KindBackend(Settings(backend="kind", kubernetes=kubernetes))
    backend.prepare()
    assert (backend.kind == stand_in.kind) == (needed == "0.27.0")
    assert kind_tools.installed_kind(str(backend.kind))[1] >= Version(needed)


def test_nerdctl_is_asked_for_the_gateway_of_its_network(tmp_path):
    network = json.dumps([{"IPAM": {"Config": [{"Subnet": "127.0.0.0/8", "Gateway": "127.0.0.1"}]}}])
    nerdctl = executable(tmp_path / "nerdctl", f"[ \"$*\" != 'network inspect kind' ] || echo '{network}'")
    assert kind_tools.host_address(nerdctl, "any") == "127.0.0.1"


def test_a_node_behind_a_web_proxy_calls_webhooks_directly(stand_in, tmp_path):
    (stand_in.folder / "fails").write_text("far enough")
    with Offline() as offline:
        lastrites(tmp_path, *ONE_SCENARIO, "--webhook-host=mine.invalid", **offline.environment)
    exempt = (stand_in.folder / "no_proxy").read_text().split(",")
    assert {"localhost", "host.docker.internal", "mine.invalid"} <= set(exempt)


@pytest.mark.parametrize(
    ("gateway", "engine", "address"),
    [
        ("127.0.0.1", "docker", "127.0.0.1"),
        ("192.0.2.255", "docker", "host.docker.internal"),
        ("192.0.2.255", "nerdctl", "host.lima.internal"),
        ("192.0.2.255", "podman", "host.containers.internal"),
    ],
)
def test_webhooks_are_at_the_gateway_only_if_that_is_this_machine(tmp_path, gateway, engine, address):
    stand_in = StandIn(tmp_path, gateway=gateway)
    assert kind_tools.host_address(stand_in.docker.rename(stand_in.bin / engine), "any") == address


def test_cloud_provider_kind_in_a_container_stops_only_the_scenarios_about_services(stand_in, tmp_path):
    executable(stand_in.docker, '[ "$1" != ps ] || echo balancers example.invalid/cloud-provider-kind:v1')
    (stand_in.folder / "fails").write_text("far enough")
    ran = lastrites(tmp_path, "run", "suites/cloud_provider", "--backend=kind")
    assert ran.code == 4
    assert "cloud-provider-kind is running (container balancers)" in ran.output
    assert "far enough" in lastrites(tmp_path, *ONE_SCENARIO).output


def test_cloud_provider_kind_is_found_as_a_process(stand_in, tmp_path, monkeypatch):
    # Under its real name, it would stop the tests that run beside this one.
    monkeypatch.setattr(kind_tools, "CLOUD_PROVIDER", "stand-in-cloud-provider")
    assert kind_tools.running_cloud_provider(stand_in.docker) is None
    (tmp_path / kind_tools.CLOUD_PROVIDER).symlink_to(sys.executable)
    with subprocess.Popen([tmp_path / kind_tools.CLOUD_PROVIDER, "-"], stdin=subprocess.PIPE) as provider:
        assert kind_tools.running_cloud_provider(stand_in.docker) == f"process {provider.pid}"


def test_only_clusters_of_ended_runs_are_abandoned(stand_in):
    ask = "from lastrites.environment.kind.tools import temporary_name; print(temporary_name())"
    ended = subprocess.check_output([sys.executable, "-c", ask], text=True).strip()
    elsewhere = ended.replace(identity.process_name()[:6], "000000")
    others = [kind_tools.temporary_name(), elsewhere, "lastrites-kept-123456", "kind"]
    for name in (ended, f"{ended}-seed", *others):
        (stand_in.folder / "clusters" / name).mkdir(parents=True)
    for name in kind_tools.abandoned_clusters(stand_in.kind):
        kind_tools.delete_cluster(stand_in.kind, name)
    assert stand_in.clusters == sorted(others)


def test_failed_creation_shows_what_kind_said_and_leaves_nothing(stand_in, tmp_path):
    (stand_in.folder / "fails").write_text("ERROR: failed to pull image")
    renamed = stand_in.kind.rename(tmp_path / "my-kind")
    options = (
        "--kind-bin=./my-kind",
        "--kind-image=example/node:v1.34.0",
        "--cluster-name=mine",
        "--keep-cluster",
    )
    ran = lastrites(tmp_path, *ONE_SCENARIO, *options, f"--kind-kubectl-bin={renamed}")
    assert ran.code == 1
    assert "ERROR: failed to pull image" in ran.output
    assert "Traceback" not in ran.output
    (creation,) = (call for call in stand_in.calls if call[0] == "create")
    assert {"--name=mine", "--image=example/node:v1.34.0"} <= set(creation)
    assert stand_in.clusters == []


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_half_made_cluster_is_deleted_when_the_run_is_ended(stand_in, tmp_path, blow):
    (stand_in.folder / "hangs").touch()
    with subprocess.Popen(
        [LASTRITES, *ONE_SCENARIO],
        cwd=tmp_path,
        env=child_env(),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        try:
            timeouts.poll(lambda: stand_in.clusters, 120, lambda: "no cluster was begun")
        finally:
            os.killpg(run.pid, blow)
    timeouts.poll(lambda: not stand_in.clusters, 60, lambda: "the cluster is still there")
    assert [call[0] for call in stand_in.calls if call[-2:] != ["get", "clusters"]][-1] == "delete"
