"""Signing in and sending requests as kubectl does. The issuer and the proxies are stand-ins on loopback."""

import base64
import json
import select
import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web

from lastrites.cli import main
from lastrites.errors import BadInput
from lastrites.host.keys import Authority
from lastrites.host.server import Server
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import kubeconfig_text, load_kubeconfig, token_connection
from lastrites.kube.credentials.renewal import Renewing, Token
from lastrites.kube.discovery import Discovery
from lastrites.kube.kinds import CONFIG_MAP, NAMESPACE
from lastrites.proxy.server import Proxy
from tests.command import executable

EXEC = "client.authentication.k8s.io/v1"
SOMEONE = {"as": "jo", "as-uid": "7", "as-groups": ["a", "system:masters"], "as-user-extra": {"x/y": ["1"]}}


@pytest.fixture
def config(sandbox):
    return json.loads(sandbox.plane.kubeconfig.read_text())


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
    with pytest.raises(BadInput, match="need a user in `as`"):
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
    (asked,) = tunnel.asked
    assert b"localhost" in asked
    assert (base64.b64encode(b"me:p@ss") in asked) == (b"HTTP" in asked)


def test_an_exec_plugin_runs_again_only_when_its_token_is_about_to_expire(
    config, load, tmp_path, monkeypatch
):
    user, soon = config["users"][0], datetime.now(UTC) + timedelta(minutes=4)
    status = user["user"] | {"expirationTimestamp": soon.isoformat()}
    executable(tmp_path / "sign-in", f"echo >> {tmp_path}/runs; echo '{json.dumps({'status': status})}'")
    user["user"] = {"exec": {"apiVersion": EXEC, "command": "./sign-in"}}
    connection = load()
    assert [who(connection)["username"] for _ in range(3)] == ["lastrites"] * 3
    assert (tmp_path / "runs").read_text() == "\n"

    monkeypatch.setattr("lastrites.kube.credentials.renewal.time", SimpleNamespace(time=soon.timestamp))
    for _ in range(3):
        who(connection)
    assert (tmp_path / "runs").read_text() == "\n\n"


def test_the_recording_proxy_answers_others_while_a_token_is_being_renewed(load, tmp_path, monkeypatch):
    monkeypatch.setattr("lastrites.kube.credentials.renewal._LEAST_SECONDS", 0)
    direct, renewing, done = load(), threading.Event(), threading.Event()
    tokens = [Token(direct.authorization().split()[1]), Token("expired", 0)]

    def fetch():
        if len(tokens) == 1:
            renewing.set()
            assert done.wait(60)
        return tokens.pop()

    authority = Authority()
    with (
        closing(
            Proxy("cluster", replace(direct, authorization=Renewing(fetch)), authority, tmp_path)
        ) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(who, load_kubeconfig(proxy.kubeconfig("subject")))
        assert renewing.wait(60)
        with pytest.raises(Refused, match="needs this run's credentials"):
            who(token_connection(proxy.url, authority.bundle, "stranger"))
        done.set()
        assert waiting.result()["username"] == "lastrites"


@pytest.mark.parametrize(
    ("script", "complaint"),
    [("echo log in first >&2; exit 3", "ended with 3. log in first"), ("echo hunter2", "no ExecCredential")],
)
def test_an_exec_plugin_that_fails_is_named(config, load, tmp_path, script, complaint):
    executable(tmp_path / "sign-in", script)
    config["users"][0]["user"] = {"exec": {"apiVersion": EXEC, "command": "./sign-in"}}
    with pytest.raises(BadInput, match=complaint) as raised:
        load()
    assert "hunter2" not in str(raised.value)


def test_a_refreshed_oidc_token_is_saved_for_kubectl(tmp_path):
    def jwt(seconds):
        claims = json.dumps({"exp": int(time.time() + seconds)}).encode()
        return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.x"

    valid, fresh = ["first"], jwt(3600)

    async def issue(request):
        if request.method == "GET":
            return web.json_response({"token_endpoint": f"{issuer.url}/token"})
        if (await request.post())["refresh_token"] != valid[-1]:
            return web.json_response({"error": "invalid_grant"}, status=400)
        valid.append("second")
        return web.json_response({"id_token": fresh, "refresh_token": "second"})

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
            assert load_kubeconfig(tmp_path / "config").headers()["Authorization"] == f"Bearer {fresh}"
        with pytest.raises(BadInput, match=r"refused a new one \(400\). Sign in again"):
            load_kubeconfig(tmp_path / "stale")

    settings |= {"id-token": fresh, "refresh-token": "second"}
    assert yaml.safe_load((tmp_path / "real").read_text()) == config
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


def test_large_answers_come_compressed(sandbox, load):
    for number in range(2):
        sandbox.create(CONFIG_MAP.manifest(f"big-{number}", data={"a": "x" * 10**5}))
    response = Api(load()).send("GET", f"/api/v1/namespaces/{sandbox.namespace}/configmaps")
    assert (response.headers["Content-Encoding"], len(response.json()["items"])) == ("gzip", 2)
