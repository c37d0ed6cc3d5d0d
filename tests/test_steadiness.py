"""When a part dies, when the run is killed, and when a stranger knocks."""

import json
import signal
import socket
import stat
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import urllib3

from fakes.cloud import Cloud
from fakes.providers import FAKE_MACHINE, Providers, provider_crds
from lastrites import eventually, timeouts
from lastrites.environment.environment import Environment
from lastrites.errors import LastritesError
from lastrites.host import ports
from lastrites.kube.kinds import CONFIG_MAP
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.run import ScenarioRun
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.command import child_env


@pytest.fixture(scope="module")
def own_environment():
    with closing(Environment(Settings())) as environment:
        environment.prepare([KUBERNETES])
        yield environment


def kill_provider(run, cluster):
    cluster.plane.install_crds(provider_crds("v1beta2"))
    providers = Providers(cluster, "v1beta2")
    run.waiter.health_checks.append(providers.queue.check)
    providers.queue.add(cluster.recorder.key(FAKE_MACHINE, "never-recorded"))


def kill_cloud(run, cluster):
    cloud = Cloud(run)
    run.waiter.health_checks.append(cloud.server.check)
    cloud.server.close()


DEATHS = {
    "the fake cloud died": kill_cloud,
    "the fake provider died": kill_provider,
    "the proxy died": lambda run, cluster: cluster.plane.proxy.close(),
    "etcd crashed": lambda run, cluster: psutil.Process(cluster.plane.processes["etcd"].pid).kill(),
    "kube-apiserver crashed": lambda run, cluster: psutil.Process(
        cluster.plane.processes["kube-apiserver"].pid
    ).kill(),
}


@pytest.mark.parametrize("death", DEATHS)
def test_death_of_a_part_ends_the_wait_with_its_cause(own_environment, death):
    """Each case also shows that the scenario after a death gets a working cluster."""

    def scenario():
        with ScenarioRun(own_environment, KUBERNETES) as run:
            cluster = Cluster(run)
            thing = cluster.create(CONFIG_MAP.manifest("thing"))
            DEATHS[death](run, cluster)
            eventually(thing.gone, seconds=600)

    with pytest.raises(LastritesError, match=death):
        scenario()


def test_strangers_are_kept_out(run, sandbox):
    plane, cloud = sandbox.plane, Cloud(run)
    run.lifetime.callback(cloud.server.close)
    plane.await_builtin_controllers()
    proxy = json.loads(plane.proxy.kubeconfig_text("subject"))["clusters"][0]["cluster"]["server"]
    stranger = urllib3.PoolManager(ssl_context=plane.api.connection.tls)
    for url in (
        f"{plane.api.connection.server}/version",
        f"{proxy}/version",
        f"{cloud.server.url}/GetLoadBalancer",
    ):
        for headers in ({}, {"Authorization": "Bearer a-guess"}):
            assert stranger.request("GET", url, headers=headers).status == 401

    def listening(pid):
        return [each.laddr.ip for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"]

    assert {name: listening(process.pid) for name, process in plane.processes.items()} == {
        "etcd": [],
        "kube-apiserver": ["127.0.0.1"],
        "kube-controller-manager": [],
    }
    assert set(listening(None)) == {"127.0.0.1"}

    workspace = run.clusters.environment.workspace.path
    keys = [each for each in workspace.rglob("*") if each.suffix in (".key", ".csv", ".kubeconfig")]
    assert len(keys) >= 4
    assert stat.S_IMODE(workspace.stat().st_mode) == 0o700
    assert {stat.S_IMODE(each.stat().st_mode) for each in keys} == {0o600}
    assert stat.S_ISSOCK((plane.folder / "clients:0").stat().st_mode)


def test_port_that_nothing_listens_on_yet_is_given_to_no_other_run():
    port = ports.free_port()
    script = f"from lastrites.host import ports; ports._RANGE = range({port}, {port + 1}); ports.free_port()"
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "found no free port" in other.stderr
    socket.create_server(("127.0.0.1", port)).close()


def test_taken_port_is_given_up_for_another(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as squatter, closing(Environment(Settings())) as environment:
        offers = [ports.free_port(), squatter.getsockname()[1]]
        monkeypatch.setattr(ports, "free_port", offers.pop)
        environment.prepare([])
        assert environment.plane().api.request("GET", "/version")["major"] == "1"
        assert offers == []


SCENARIOS = """
import pathlib
from lastrites import eventually
from lastrites.host.process import Process
from lastrites.kube.kinds import CONFIG_MAP

def test_first(cluster):
    cluster.create(CONFIG_MAP.manifest("thing"))

def test_second(cluster):
    Process("stubborn", ["sh", "-c", "trap '' INT TERM; sleep 600 & touch waiting; wait"])
    eventually(cluster.create(CONFIG_MAP.manifest("thing")).gone, seconds=600)
"""


@pytest.mark.parametrize(
    ("how", "stage_of_run"),
    [
        (signal.SIGINT, "scenario"),
        (signal.SIGTERM, "scenario"),
        (signal.SIGKILL, "scenario"),
        (signal.SIGINT, "start-up"),
        (signal.SIGKILL, "start-up"),
    ],
)
def test_killed_run_leaves_no_process_and_keeps_its_verdicts(tmp_path, how, stage_of_run):
    (tmp_path / "test_it.py").write_text(SCENARIOS)
    (tmp_path / "tmp").mkdir()
    run = psutil.Popen(
        [sys.executable, "-m", "pytest", "-p", "lastrites.plugin"],
        cwd=tmp_path,
        env=child_env(TMPDIR=str(tmp_path / "tmp")),
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )

    def arrived():
        if stage_of_run == "scenario":
            return (tmp_path / "waiting").exists()
        return list(tmp_path.glob("tmp/*/cluster-*/admin.kubeconfig"))

    timeouts.poll(arrived, 120, lambda: "the run never got there")
    started = run.children(recursive=True)
    assert len(started) >= 2
    run.send_signal(how)
    run.wait(60)

    def leftovers():
        here = [
            each
            for each in psutil.process_iter(["cwd", "status"])
            if str(tmp_path) in (each.info["cwd"] or "")
        ]
        return [each for each in here if each.info["status"] != "zombie"] + list(
            tmp_path.glob("tmp/lastrites-*")
        )

    timeouts.poll(lambda: not leftovers(), 60, lambda: f"these are left: {leftovers()}")
    if stage_of_run == "scenario":
        rows = json.loads((tmp_path / "results" / "results.json").read_text())["results"]
        assert [(row["scenario"], row["verdict"]) for row in rows] == [("first", "pass")]
