"""The kind back end up to the point at which a cluster exists. No control plane starts here."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from lastrites import timeouts
from lastrites.backends import kind_tools
from lastrites.backends.embedded import Programs
from lastrites.backends.kind_cluster import CONFIG
from lastrites.backends.kind_images import node_image
from lastrites.errors import BadInput
from lastrites.host import conda, identity
from tests.command import LASTRITES, environment, executable, execute, lastrites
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
    said = kind_tools.ask(real_kind, *command.split(), "--help")
    assert f"kind {command} [flags]" in said
    assert set(FLAGS[command]) <= set(re.findall(r"--[a-z]+(?= string)", said))


def test_kubeadm_accepts_our_patch(tmp_path):
    server = Programs.fetch().server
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
    ("series", "version"), [("1.34", "1.34.3"), ("1.33", "1.33.7"), ("1.33.4", "1.33.4")]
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
    ("gateway", "engine", "address"),
    [
        ("127.0.0.1", "docker", "127.0.0.1"),
        ("192.0.2.255", "docker", "host.docker.internal"),
        ("192.0.2.255", "podman", "host.containers.internal"),
    ],
)
def test_webhooks_are_at_the_gateway_only_if_that_is_this_machine(tmp_path, gateway, engine, address):
    stand_in = StandIn(tmp_path, gateway=gateway)
    assert kind_tools.host_address(stand_in.docker.rename(stand_in.bin / engine), "any") == address


def test_only_clusters_of_ended_runs_are_abandoned(stand_in):
    ask = "from lastrites.backends.kind_tools import temporary_name; print(temporary_name())"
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
        env=environment(),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        try:
            timeouts.poll(lambda: stand_in.clusters, 120, lambda: "no cluster was begun")
        finally:
            os.killpg(run.pid, blow)
    timeouts.poll(lambda: not stand_in.clusters, 60, lambda: "the cluster is still there")
    assert [call[0] for call in stand_in.calls if call[-2:] != ["get", "clusters"]][-1] == "delete"
