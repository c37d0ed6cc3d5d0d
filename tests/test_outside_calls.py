"""What passes between a Pod and a fake: how it is recorded, and how it is made to fail."""

import http.client
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler

import pytest

from lastrites import timeouts
from lastrites.facts.outside import calls
from lastrites.history.history import History
from lastrites.host.keys import Authority
from lastrites.host.ports import free_port
from lastrites.host.relay import Relays
from lastrites.proxy.faults import Faults
from lastrites.proxy.outside import connection
from lastrites.proxy.outside.link import Destination, Link
from lastrites.proxy.outside.names import port_for

AUTHORITY = Authority()
SECRET = "Made0Up0Secret0Of0Some0Length"


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append((self.command, self.path, self.headers["Authorization"], len(body)))
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_HEAD = answer


class Shouter(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.server.heard.append(line)
            self.wfile.write(line.upper())


class Greeter(Shouter):
    def handle(self):
        self.wfile.write(b"welcome\n")
        super().handle()


class Way:
    """From a port on loopback to a fake, as if that port were cloud.example:443."""

    def __init__(self, opened, handler):
        self.history, self.heard, port = History(), [], handler
        self.faults = Faults(self.history)
        if isinstance(handler, type):
            fake = opened.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler))
            fake.heard, fake.daemon_threads, port = self.heard, True, fake.server_address[1]
            threading.Thread(target=fake.serve_forever, args=(0.01,), daemon=True).start()
            opened.callback(fake.shutdown)
        to = Destination("cloud.example", 443, port, self.history, self.faults, lambda text: "tenant" in text)
        listener = socket.create_server(("127.0.0.1", 0))
        self._address, self._opened = listener.getsockname(), opened
        relays = opened.enter_context(closing(Relays()))
        relays.serve(listener, lambda *ends: connection.serve(Link(*ends), to, AUTHORITY))

    def connect(self, trusted=None):
        plain = self._opened.enter_context(socket.create_connection(self._address, timeouts.REQUEST))
        if not trusted:
            return plain
        context = ssl.create_default_context(cadata=trusted.pem.decode())
        return self._opened.enter_context(context.wrap_socket(plain, server_hostname="cloud.example"))

    def client(self, trusted=AUTHORITY):
        client = http.client.HTTPConnection("cloud.example")
        client.sock = self.connect(trusted)
        return client

    def fault(self, action):
        return self.faults.inject(action, action, lambda call: True)

    def endings(self, count=1):
        def found():
            return [
                str(each) for each in calls(self.history.entries[:]) if each.phase not in ("arrived", "held")
            ]

        timeouts.poll(lambda: len(found()) >= count, timeouts.REQUEST, lambda: str(found()))
        return found()


@pytest.fixture
def way():
    with ExitStack() as opened:
        yield lambda handler: Way(opened, handler)


def ask(client, method, path, body=None, **headers):
    client.request(method, path, body, {name.replace("_", "-"): each for name, each in headers.items()})
    reply = client.getresponse()
    return reply.status, reply.read()


@pytest.mark.parametrize("trusted", [AUTHORITY, None])
def test_requests_reach_the_fake_whole_and_are_recorded_without_credentials(way, trusted):
    web, large = way(Web), b"x" * 3_000_000
    client, path = web.client(trusted), f"/hooks/{SECRET}/a?key={SECRET}"
    assert ask(client, "PUT", path, large, Authorization=SECRET, Expect="100-continue") == (200, large)
    assert ask(client, "HEAD", "/missing") == (404, b"")
    assert web.heard[0] == ("PUT", path, SECRET, len(large))
    assert web.endings() == [
        "PUT cloud.example:443/hooks/[redacted]/a answered: 200",
        "HEAD cloud.example:443/missing answered: 404",
    ]
    assert SECRET not in repr(web.history.entries)


def test_an_operation_that_is_posted_counts_by_its_name(way):
    web = way(Web)
    client = web.client()
    ask(client, "POST", "/", b"Action=GetCallerIdentity&Version=2011")
    ask(client, "POST", "/", b"{}", X_Amz_Target="AmazonSQS.DeleteQueue")
    ask(client, "GET", "/?Action=RunInstances")
    ask(client, "POST", "/graphql", b"{}")
    assert [(each.method, each.effect) for each in calls(web.history.entries) if each.phase == "arrived"] == [
        ("GetCallerIdentity", "read"),
        ("DeleteQueue", "write"),
        ("RunInstances", "write"),
        ("POST", "write"),
    ]


def test_a_failed_request_never_reaches_the_fake_and_one_whose_reply_is_lost_does(way):
    web = way(Web)
    client = web.client()
    web.fault("fail")
    assert ask(client, "PUT", "/failed") == (503, b"")
    web.fault("lose-reply")
    with pytest.raises(ConnectionError):
        ask(client, "PUT", "/lost")
    assert [each[1] for each in web.heard] == ["/lost"]


def test_a_held_request_goes_on_when_it_is_released(way):
    web = way(Web)
    client, held = web.client(), web.fault("hold")
    client.request("PUT", "/slow")
    timeouts.poll(lambda: held.caught, timeouts.REQUEST, str)
    assert ask(web.client(), "PUT", "/quick")[0] == 200
    held.release()
    assert client.getresponse().status == 200
    assert [each[1] for each in web.heard] == ["/quick", "/slow"]


@pytest.mark.parametrize("trusted", [AUTHORITY, None])
@pytest.mark.parametrize(("action", "heard"), [("fail", []), ("lose-reply", [b"two\n"])])
def test_another_protocol_is_carried_and_its_open_connection_is_cut(way, trusted, action, heard):
    database = way(Shouter)
    line = database.connect(trusted)
    line.sendall(b"one\n")
    assert line.recv(99) == b"ONE\n"
    assert database.endings() == ["TCP cloud.example:443 answered"]
    database.fault(action)
    line.sendall(b"two\n")
    assert line.recv(99) == b""
    assert database.heard == [b"one\n", *heard]


def test_a_server_may_speak_first(way):
    line = way(Greeter).connect()
    assert line.recv(99) == b"welcome\n"
    line.sendall(b"one\n")
    assert line.recv(99) == b"ONE\n"


def test_a_call_with_no_fake_is_read_and_then_refused(way):
    nowhere = way(None)
    for body in (b"of a tenant", b"of nothing"):
        with pytest.raises(ConnectionError):
            ask(nowhere.client(), "POST", "/things", body)
    assert nowhere.endings(2) == ["POST cloud.example:443/things refused"] * 2
    assert [each.names_an_object for each in calls(nowhere.history.entries)] == [True, False]


def test_a_fake_that_is_down_and_a_caller_with_its_own_cas_are_named(way):
    down = way(port := free_port())
    down.connect()
    assert down.endings() == [f"TCP cloud.example:443 failed: nothing listens on port {port}"]
    web = way(Web)
    with pytest.raises(ssl.SSLCertVerificationError):
        web.connect(Authority())
    assert web.endings() == [f"TLS cloud.example:443 failed: {connection.UNTRUSTED}"]


@pytest.mark.parametrize(
    ("host", "port"),
    [
        ("sqs.us-east-1.amazonaws.com", 1),
        ("sts.amazonaws.com", 2),
        ("amazonaws.com.example", None),
        ("db.data.svc.cluster.local", 3),
        ("db.data", 3),
        ("db", None),
        ("cache", 4),
        ("cache.home", 4),
        ("cache.other.svc", 4),
        ("cache.com", None),
    ],
)
def test_the_most_exact_pattern_serves_a_host_however_a_service_is_spelled(host, port):
    ports = {"*.amazonaws.com": 1, "STS.amazonaws.com.": 2, "db.data.svc": 3, "cache": 4}
    assert port_for(host, ports, "home") == port
