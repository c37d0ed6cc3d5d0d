"""Each usual runtime finds a fake by its name, on any port, and trusts the run's CA as it is."""

import shutil
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lastrites.deploy.pod import containers
from lastrites.deploy.pod.network import PodNetwork
from lastrites.deploy.pod.spec import Pod
from lastrites.facts.outside import calls
from lastrites.host import toolchains
from lastrites.subject import Program

pytestmark = pytest.mark.sandboxed

URL = "https://api.cloud.example/hello"
DEPLOYMENT = {
    "kind": "Deployment",
    "metadata": {"name": "caller", "namespace": "shop"},
    "spec": {"template": {"spec": {"containers": [{"name": "caller"}]}}},
}
GO = f"""package main
import ("io"; "net/http"; "os")
func main() {{
    reply, err := http.Get("{URL}")
    if err != nil {{ panic(err) }}
    io.Copy(os.Stdout, reply.Body)
}}"""
JAVA = f"""import java.net.http.*;
class Call {{
    public static void main(String[] arguments) throws Exception {{
        var request = HttpRequest.newBuilder(java.net.URI.create("{URL}")).build();
        var reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.println(reply.body());
    }}
}}"""
BOTOCORE = """import botocore.session
keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}
session = botocore.session.Session()
sqs = session.create_client("sqs", "us-east-1", endpoint_url="https://api.cloud.example", **keys)
print(sqs.create_queue(QueueName="q")["QueueUrl"])"""
ANY_PORT = """import socket
from urllib.request import urlopen
own = socket.create_server(("", 8080))
for url in ("http://db:8080", "https://db.shop.svc.cluster.local:8080", "http://127.0.0.9:7001"):
    print(urlopen(url).read().decode())
socket.create_connection(("127.0.0.1", 8080))
print(socket.socket().connect_ex(("127.0.0.1", 7002)))"""


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"QueueUrl": "greetings"}')

    do_POST = do_GET


@pytest.fixture
def in_a_pod(environment, run, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Greeter) as fake:
        threading.Thread(target=fake.serve_forever, args=(0.02,), daemon=True).start()
        outside = dict.fromkeys(("*.cloud.example", "db.shop.svc", "127.0.0.9"), fake.server_port)

        def in_a_pod(*command):
            scratch, lines = environment.workspace.folder("pod"), []
            with closing(
                PodNetwork(Pod(DEPLOYMENT), environment.plane(), (), outside, lambda: run)
            ) as network:
                env = toolchains.variables() | network.variables | {"AWS_EC2_METADATA_DISABLED": "true"}
                container = containers.from_machine(
                    Program("it", command, folder=tmp_path), command, env, (), scratch
                )
                for path, content in network.files.items():
                    container.files.add_file(path, content)
                process = container.start("it", "pod", network.private, scratch, lines.append)
                process.wait()
                process.kill()
            return "\n".join(lines), [
                str(each) for each in calls(run.history.entries) if each.phase != "arrived"
            ]

        yield in_a_pod
        fake.shutdown()


def program(name):
    return shutil.which(name) or pytest.skip(f"there is no {name}")


def assert_greeted(output, seen, request="GET api.cloud.example:443/hello"):
    assert "greetings" in output
    assert seen == [f"{request} answered: 200"]


def test_python(in_a_pod):
    assert_greeted(
        *in_a_pod(sys.executable, "-c", f"import urllib.request as it; print(it.urlopen('{URL}').read())")
    )


def test_botocore(in_a_pod):
    assert_greeted(*in_a_pod(sys.executable, "-c", BOTOCORE), "CreateQueue api.cloud.example:443/")


def test_node(in_a_pod):
    assert_greeted(
        *in_a_pod(program("node"), "-e", f"fetch('{URL}').then(it => it.text()).then(console.log)")
    )


@pytest.mark.long
def test_go(in_a_pod, tmp_path):
    (tmp_path / "call.go").write_text(GO)
    subprocess.run([program("go"), "build", "call.go"], cwd=tmp_path, check=True)
    assert_greeted(*in_a_pod(str(tmp_path / "call")))


@pytest.mark.long
def test_java(in_a_pod, tmp_path):
    (tmp_path / "Call.java").write_text(JAVA)
    assert_greeted(*in_a_pod(program("java"), "Call.java"))


def test_a_name_is_served_on_a_port_that_the_pod_has_too_and_a_closed_port_is_recorded(in_a_pod):
    output, seen = in_a_pod(sys.executable, "-c", ANY_PORT)
    assert output.count("greetings") == 3
    assert seen == [
        "GET db:8080/ answered: 200",
        "GET db.shop.svc.cluster.local:8080/ answered: 200",
        "GET 127.0.0.9:7001/ answered: 200",
        "TCP 127.0.0.1:7002 refused",
    ]
