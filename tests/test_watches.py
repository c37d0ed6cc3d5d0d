"""Watches through the proxy, in each form that the API server offers."""

import asyncio
import base64
import json
import queue
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlencode

import aiohttp
import pytest

from lastrites import Cluster, eventually, settle, timeouts
from lastrites.environment.environment import Environment
from lastrites.kube.api import Api
from lastrites.kube.kinds import CONFIG_MAP, SECRET
from lastrites.proxy.stale_reads import Expiry
from lastrites.scenario.run import ScenarioRun
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.wire import PROTOBUF, Client

SUBJECT = SimpleNamespace(name="subject")
CLOSED = "closed"


@contextmanager
def websocket(client, url, *, protocols=(), **headers):
    """A queue of the messages that arrive, which ends with CLOSED. Raises if the handshake fails."""
    messages, loop = queue.Queue(), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    headers |= {} if protocols else {"Authorization": f"Bearer {client.token}"}

    async def connect():
        session = aiohttp.ClientSession(headers=headers | {"Origin": "https://localhost"})
        try:
            socket = await session.ws_connect(client.url + url, ssl=client.tls, protocols=protocols)
        except aiohttp.ClientError:
            await session.close()
            raise
        return session, socket, asyncio.create_task(read(socket))

    async def read(socket):
        async for message in socket:
            messages.put(message.data)
        messages.put(CLOSED)

    def call(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    try:
        session, socket, _reading = call(connect())
        yield messages
        call(socket.close())
        call(session.close())
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture
def client(sandbox):
    return Client(sandbox.plane.proxy)


@pytest.fixture
def url(sandbox):
    version = sandbox.api.snapshot(CONFIG_MAP, sandbox.namespace)[1]
    query = f"watch=true&resourceVersion={version}&labelSelector=lastrites/owner"
    return f"{CONFIG_MAP.path(sandbox.namespace)}?{query}"


def take(messages, count=1):
    return [messages.get(timeout=20) for _ in range(count)]


@pytest.mark.parametrize("accept", ["application/json", PROTOBUF])
def test_messages_are_those_that_the_api_server_itself_sends(sandbox, client, url, accept):
    direct, connection = Client(sandbox.plane.proxy), sandbox.plane.api.connection
    direct.url, direct.token = connection.server, dict(connection.headers)["Authorization"].split()[1]
    sandbox.create_all(
        [CONFIG_MAP.manifest("large", data={"a": "é\n" * 200_000}), CONFIG_MAP.manifest("small")]
    )
    with websocket(client, url, Accept=accept) as proxied, websocket(direct, url, Accept=accept) as true:
        assert take(proxied, 2) == take(true, 2)


def test_watch_counts_as_open_until_its_client_leaves(sandbox, client, url):
    proxy, token = sandbox.plane.proxy, base64.urlsafe_b64encode(client.token.encode()).decode().rstrip("=")
    protocols = (f"base64url.bearer.authorization.k8s.io.{token}", "base64.binary.k8s.io")
    with websocket(client, url, protocols=protocols):
        assert proxy.namespaces_watched("subject", "configmaps") == {sandbox.namespace}
    timeouts.poll(lambda: not proxy.watched_by("subject"), 20, lambda: "the watch is still open")


def test_refusal_comes_in_place_of_the_handshake(client):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="404"), websocket(client, "/api/v1/no?watch=1"):
        pass


@pytest.mark.parametrize("ending", ["release", "fail"])
def test_it_is_held_and_failed_like_any_other(sandbox, client, url, ending):
    fault = sandbox.hold_watch(CONFIG_MAP, by=SUBJECT)
    with websocket(client, url) as messages:
        sandbox.create(CONFIG_MAP.manifest("held"))
        eventually(fault.fired)
        settle()
        assert messages.empty()
        getattr(fault, ending)()
        (first,) = take(messages)
    assert first == CLOSED if ending == "fail" else json.loads(first)["object"]["metadata"]["name"] == "held"


def test_it_expires_like_any_other(sandbox, client, url, monkeypatch):
    monkeypatch.setitem(sandbox.plane.proxy.stale_reads, ("subject", "configmaps"), Expiry(10**9))
    with websocket(client, url) as messages:
        expired, end = take(messages, 2)
    assert (json.loads(expired)["object"]["code"], end) == (410, CLOSED)


@pytest.mark.long
def test_streaming_list_arrives_whole_with_its_bookmark(tmp_path):
    """The default cluster's etcd is too old for one."""
    with closing(Environment(Settings(results=tmp_path, kubernetes="1.37"))) as environment:
        environment.prepare([KUBERNETES])
        with ScenarioRun(environment, KUBERNETES) as run:
            cluster = Cluster(run)
            cluster.create_all(map(SECRET.manifest, "ab"))
            query = {"watch": "true", "sendInitialEvents": "true", "allowWatchBookmarks": "true"}
            query |= {"resourceVersionMatch": "NotOlderThan", "timeoutSeconds": "3"}
            path, proxy = SECRET.path(cluster.namespace), cluster.plane.proxy
            streamed = Api(proxy.connection("subject")).send("GET", path, query=query).data.splitlines()
            with websocket(Client(proxy), f"{path}?{urlencode(query)}") as messages:
                framed = take(messages, 3)
    for lines in (streamed[:3], framed):
        events = list(map(json.loads, lines))
        assert [each["type"] for each in events] == ["ADDED", "ADDED", "BOOKMARK"]
        assert events[-1]["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"] == "true"
