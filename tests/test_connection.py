"""Signing in and sending requests as kubectl does. The issuer and the proxies are stand-ins on loopback."""

import base64
import json
import os
import select
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pexpect
import psutil
import pytest
import yaml
from aiohttp import web

from lastrites import timeouts
from lastrites.cli import main
from lastrites.errors import BadInput
from lastrites.host import conda
from lastrites.host.keys import Authority
from lastrites.host.server import Server
from lastrites.kube.api import Api, Refused, Unreachable
from lastrites.kube.connection import kubeconfig_text, load_kubeconfig, token_connection
from lastrites.kube.discovery import Discovery
from lastrites.kube.kinds import NAMESPACE
from lastrites.proxy.server import Proxy
from tests.command import executable
from tests.processes import alive, has_ended

EXEC = "client.authentication.k8s.io/v1"
SOMEONE = {"as": "jo", "as-uid": "7", "as-groups": ["a", "system:masters"], "as-user-extra": {"x/y": ["1"]}}


@pytest.fixture(autouse=True)
def kubectl(monkeypatch):
    folder = conda.install("kubernetes-client").program("kubectl").parent
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def config(sandbox):
    """Unlike one of lastrites' own, it is left to kubectl."""
    return json.loads(sandbox.plane.kubeconfig.read_text()) | {"preferences": {}}


def use_plugin(config, folder, script="", **status):
    """The script runs first, and then the plugin prints the token that `config` had."""
    user = config["users"][0]
    answer = {"apiVersion": EXEC, "kind": "ExecCredential", "status": user["user"] | status}
    executable(folder / "sign-in", f"{script}\necho '{json.dumps(answer)}'")
    user["user"] = {"exec": {"apiVersion": EXEC, "command": "./sign-in", "interactiveMode": "IfAvailable"}}
    (folder / "config").write_text(json.dumps(config))


@pytest.fixture
def load(config, tmp_path):
    def load():
        (tmp_path / "config").write_text(json.dumps(config))
        return load_kubeconfig(tmp_path / "config", scratch=tmp_path)

    return load


@pytest.fixture(params=["directly", "by the recording proxy"])
def reach(request, load, tmp_path):
    with ExitStack() as stack:

        def reach():
            if request.param == "directly":
                return load()
            proxy = stack.enter_context(closing(Proxy("cluster", load(), Authority(), tmp_path)))
            return load_kubeconfig(proxy.kubeconfig("subject"))

        yield reach


def who(connection):
    with closing(Api(connection)) as api:
        review = api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]


def test_it_acts_as_the_user_that_the_kubeconfig_names(config, load, reach):
    config["users"][0]["user"] |= SOMEONE
    groups = ["a", "system:masters", "system:authenticated"]
    assert who(reach()) == {"username": "jo", "uid": "7", "groups": groups, "extra": {"x/y": ["1"]}}

    del config["users"][0]["user"]["as"]
    with pytest.raises(BadInput, match="without impersonating a user"):
        load()


def test_clean_does_not_write_as_anyone_else(config, load, tmp_path, capsys):
    config["users"][0]["user"]["as"] = "nobody"
    load()
    assert main(["clean", f"--kubeconfig={tmp_path / 'config'}"]) == 4
    assert 'User "nobody" cannot get' in capsys.readouterr().err


class Tunnel(socketserver.StreamRequestHandler):
    """Speaks HTTP CONNECT and SOCKS5, and leads only to the API server."""

    rbufsize = 0

    def handle(self):
        read = self.rfile.read
        if read(1) == b"\5":
            read(read(1)[0])
            self.wfile.write(b"\5\0")
            asked = self.request.recv(300)
            self.wfile.write(b"\5\0\0\1" + bytes(6))
        else:
            asked = b"".join(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.asked.append(asked)
        with socket.create_connection(("127.0.0.1", self.server.leads_to)) as far:
            other = {self.request: far, far: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)


@pytest.fixture(params=["http://me:p%40ss@", "socks5://"])
def tunnel(request, config):
    """The server's address in the kubeconfig is one that only the proxy knows."""
    cluster = config["clusters"][0]["cluster"]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.asked = True, []
        server.leads_to = int(cluster["server"].rpartition(":")[2])
        cluster["proxy-url"] = f"{request.param}127.0.0.1:{server.server_address[1]}"
        cluster |= {"server": "https://localhost:1", "tls-server-name": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_it_goes_through_the_proxy_url(tunnel, reach):
    assert who(reach())["username"] == "lastrites"
    (asked,) = set(tunnel.asked)
    assert b"localhost" in asked
    assert (base64.b64encode(b"me:p@ss") in asked) == (b"HTTP" in asked)


def test_another_identity_replaces_that_of_the_kubeconfig(config, load):
    config["users"][0]["user"] |= SOMEONE
    assert who(load().impersonating("al", ["b"])) == {
        "username": "al",
        "groups": ["b", "system:authenticated"],
    }


def test_a_token_file_is_found_beside_the_kubeconfig(config, load, tmp_path):
    user = config["users"][0]
    (tmp_path / "token").write_text(user["user"]["token"] + "\n")
    user["user"] = {"tokenFile": "token"}
    assert who(load())["username"] == "lastrites"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_as_windows_saves_it(config, tmp_path, encoding):
    (tmp_path / "config").write_text(yaml.safe_dump(config), encoding, newline="\r\n")
    assert who(load_kubeconfig(tmp_path / "config"))["username"] == "lastrites"


@pytest.mark.parametrize(("minutes", "runs_again"), [(60, False), (-1, True)])
def test_an_exec_plugin_runs_again_only_when_its_token_has_expired(
    config, load, tmp_path, minutes, runs_again
):
    expiry = datetime.now(UTC) + timedelta(minutes=minutes)
    use_plugin(config, tmp_path, f"echo >> {tmp_path}/runs", expirationTimestamp=expiry.isoformat())
    connection = load()
    assert [who(connection)["username"] for _ in range(3)] == ["lastrites"] * 3
    assert ((tmp_path / "runs").read_text() != "\n") == runs_again


def test_what_a_plugin_says_is_shown_while_it_waits(config, load, tmp_path, monkeypatch):
    seen = tmp_path / "seen"
    use_plugin(config, tmp_path, f"printf 'Open the page: ' >&2; until [ -s {seen} ]; do sleep 0.05; done")
    with seen.open("w") as stderr:
        monkeypatch.setattr(sys, "stderr", stderr)
        load()
    assert seen.read_text() == "Open the page: "


def test_a_plugin_can_ask_on_the_terminal(config, tmp_path):
    use_plugin(
        config,
        tmp_path,
        "printf 'Code: ' >&2; read a; printf 'PIN: ' >&2; read b </dev/tty; [ $a$b = 12 ] || exit 1",
    )
    command = ["-m", "lastrites", "why", "ns/default", f"--kubeconfig={tmp_path / 'config'}"]
    with closing(pexpect.spawn(sys.executable, command, encoding="utf-8", timeout=60)) as terminal:
        for prompt, answer in (("Code: ", "1"), ("PIN: ", "2")):
            terminal.expect(prompt)
            terminal.sendline(answer)
        terminal.expect("Namespace/default is not terminating")


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("echo log in first >&2; exit 3", "failed with exit code 3\nlog in first"),
        ("""echo '{"apiVersion": 1, "token": "hunter2"}'; exit""", "decoding stdout"),
    ],
)
def test_an_exec_plugin_that_fails_is_named(config, load, tmp_path, script, complaint):
    use_plugin(config, tmp_path, script)
    with pytest.raises(BadInput, match=complaint) as raised:
        load()
    assert "hunter2" not in str(raised.value)


def test_a_plugin_that_hangs_is_ended(config, load, tmp_path, monkeypatch):
    use_plugin(config, tmp_path, f"echo $$ > {tmp_path}/pid; exec sleep 600")
    monkeypatch.setattr(timeouts, "REQUEST", 3 / timeouts.scale)
    with pytest.raises(BadInput, match="did not answer in 3 s"):
        load()
    pid = int((tmp_path / "pid").read_text())
    timeouts.poll(lambda: has_ended(pid), 20, lambda: "it runs")


@pytest.mark.parametrize("terminal", [False, True])
def test_kubectl_opens_no_port_outlives_ctrl_c_and_dies_with_us(config, tmp_path, terminal):
    use_plugin(config, tmp_path)
    script = """
import signal, sys
from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig
signal.signal(signal.SIGINT, lambda *_: None)
api = Api(load_kubeconfig("config"))
print(api.connection.kubectl.path, flush=True)
input()
print(api.is_ready(), flush=True)
input()
"""
    reading, writing = reversed(os.openpty()) if terminal else os.pipe()
    pipes = {"stdin": reading, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, start_new_session=True, **pipes
    ) as ours:
        try:
            folder = Path(ours.stdout.readline().strip()).parent
            (proxy,) = (each for each in psutil.Process(ours.pid).children() if "proxy" in each.cmdline())
            assert not [each for each in proxy.net_connections("inet") if each.status == "LISTEN"]
            assert folder.stat().st_mode & 0o777 == 0o700
            os.killpg(ours.pid, signal.SIGINT)
            os.write(writing, b"\n")
            assert ours.stdout.readline() == "True\n"
        finally:
            ours.kill()
    timeouts.poll(lambda: not alive(proxy) and not folder.exists(), 20, lambda: "kubectl is still there")
    os.close(reading), os.close(writing)


def test_kubectl_ends_with_its_last_user(load):
    connection = load()
    path = connection.kubectl.path
    who(connection)
    del connection
    assert not path.exists()


def test_a_kubeconfig_of_our_own_needs_no_kubectl(sandbox):
    assert load_kubeconfig(sandbox.plane.kubeconfig).kubectl is None


def test_a_server_that_is_down_is_named_without_the_password_of_its_proxy(config, load):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        config["clusters"][0]["cluster"]["proxy-url"] = (
            f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}"
        )
        with pytest.raises(Unreachable, match=r"by way of its proxy-url: .*connection refused") as raised:
            who(load())
    config["clusters"][0]["cluster"]["proxy-url"] = "ftp://me:hunter2@127.0.0.1"
    with pytest.raises(BadInput, match="proxy-url") as refused:
        load()
    assert "hunter2" not in f"{raised.value} {refused.value}"


def test_every_path_is_passed_on_beneath_that_of_the_server(tmp_path):
    async def echo(request):
        return web.json_response({"path": request.raw_path})

    authority, path = Authority(), "/api/v1/namespaces/a/pods/b/pods/executor"
    with closing(Server("a gateway", echo, authority.server_context())) as server:
        config = json.loads(kubeconfig_text(f"{server.url}/k8s/c-1", authority.bundle, "token"))
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        assert Api(load_kubeconfig(tmp_path / "config")).request("PATCH", path, {}) == {
            "path": f"/k8s/c-1{path}"
        }


def test_a_refreshed_oidc_token_is_saved_for_kubectl(tmp_path):
    def jwt(seconds):
        claims = json.dumps({"exp": int(time.time() + seconds)}).encode()
        return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.x"

    valid, fresh = ["first"], jwt(3600)

    async def issue(request):
        if request.path == "/version":
            return web.json_response({"seen": request.headers["Authorization"]})
        if request.method == "GET":
            return web.json_response({"token_endpoint": f"{issuer.url}/token"})
        if (await request.post())["refresh_token"] != valid[-1]:
            return web.json_response({"error": "invalid_grant"}, status=400)
        valid.append("second")
        return web.json_response({"id_token": fresh, "refresh_token": "second", "access_token": "-"})

    authority = Authority()
    with closing(Server("the issuer", issue, authority.server_context())) as issuer:
        settings = {"idp-issuer-url": issuer.url, "idp-certificate-authority-data": authority.bundle}
        settings |= {"client-id": "kubectl", "id-token": jwt(-60), "refresh-token": "first"}
        config = json.loads(kubeconfig_text(issuer.url, authority.bundle, ""))
        config["users"][0]["user"] = {"auth-provider": {"name": "oidc", "config": settings}}
        for name in ("real", "stale"):
            (tmp_path / name).write_text(yaml.safe_dump(config))
        (tmp_path / "config").symlink_to("real")

        for _ in range(2):
            assert Api(load_kubeconfig(tmp_path / "config")).request("GET", "/version") == {
                "seen": f"Bearer {fresh}"
            }
        with pytest.raises(BadInput, match="failed to refresh token"):
            load_kubeconfig(tmp_path / "stale")

    settings |= {"id-token": fresh, "refresh-token": "second"}
    assert yaml.safe_load((tmp_path / "real").read_text())["users"] == config["users"]
    assert valid == ["first", "second"]
    assert not list(tmp_path.glob("*.lock"))


@pytest.mark.parametrize(
    ("code", "asked", "message", "pauses"),
    [
        (429, "7", "Too many requests", [7] * 5),
        (503, "2", "shutting down", [2] * 5),
        (429, "1", "storage is (re)initializing", [0.15, 0.45, 1.35, 4.05, 12.15]),
        (429, "3600", "Too many requests", []),
        (500, "1", "broken", []),
    ],
)
def test_it_waits_as_long_as_the_server_asks(monkeypatch, code, asked, message, pauses):
    async def refuse(request):
        return web.json_response({"message": message}, status=code, headers={"Retry-After": asked})

    authority, slept = Authority(), []
    monkeypatch.setattr("lastrites.kube.api.time", SimpleNamespace(sleep=slept.append))
    with (
        closing(Server("a busy server", refuse, authority.server_context())) as server,
        pytest.raises(Refused),
    ):
        Api(token_connection(server.url, authority.bundle, "token")).get(NAMESPACE, "default")
    assert slept == pytest.approx(pauses)


def test_discovery_takes_two_requests_and_agrees_with_the_old_way(load, monkeypatch):
    api, asked = Api(load()), []
    send = api.send
    monkeypatch.setattr(api, "send", lambda *args, **more: asked.append(args[1]) or send(*args, **more))
    aggregated = Discovery(api)
    assert asked == ["/api", "/apis"]

    monkeypatch.setattr("lastrites.kube.discovery._AGGREGATED", {})
    assert set(Discovery(api).stored_kinds) == set(aggregated.stored_kinds)
    assert "/apis/apps/v1" in asked
    versions = [aggregated.resolve(name)[0].api_version for name in ("hpa", "hpa.v1.autoscaling")]
    assert versions == ["autoscaling/v2", "autoscaling/v1"]
