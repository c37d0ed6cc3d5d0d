"""An operator that expects a Pod around it. GET /apis/meters.shipped.example/v1/facts tells what it finds."""

import argparse
import base64
import json
import os
import queue
import socket
import ssl
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import load_kubeconfig, token_connection
from lastrites.kube.kinds import Kind
from lastrites.kube.leases import LEASE
from lastrites.kube.watch import Watch

LAMP = Kind("shipped.example/v1", "Lamp", "lamps")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
FINALIZER = "shipped.example/switch-off"
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

parser = argparse.ArgumentParser()
parser.add_argument("--colour-file", type=Path)
parser.add_argument("--home")
parser.add_argument("--leader-elect", nargs="?", const="true")
options = parser.parse_args()

if host := os.environ.get("KUBERNETES_SERVICE_HOST"):
    authority = base64.b64encode((ACCOUNT / "ca.crt").read_bytes()).decode()
    server = f"https://{host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    api = Api(token_connection(server, authority, (ACCOUNT / "token").read_text()))
else:
    api = Api(load_kubeconfig(os.environ["KUBECONFIG"]))


def reaches(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


def facts():
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "metadata": {}}
    return {
        "user": api.create(review)["status"]["userInfo"]["username"],
        "in_cluster": bool(host),
        "colour": options.colour_file.read_text(),
        "home": options.home,
        "password": os.environ["PASSWORD"],
        "folder": str(Path.cwd()),
        "reaches": [reaches(port) for port in os.environ.get("PORTS", "").split()],
    }


class Hooks(BaseHTTPRequestHandler):
    def do_GET(self):
        resources = {"kind": "APIResourceList", "groupVersion": "meters.shipped.example/v1", "resources": []}
        if self.path.startswith(("/ready", "/apis/meters")):
            self.answer(facts() if "/facts" in self.path else resources)
        else:
            self.send_error(404)

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = review.pop("request")
        said = {"allowed": False, "status": {"message": "it is precious"}}
        if self.path.startswith("/convert"):
            converted = [each | {"apiVersion": asked["desiredAPIVersion"]} for each in asked["objects"]]
            said = {"convertedObjects": converted, "result": {"status": "Success"}}
        self.answer(review | {"response": said | {"uid": asked["uid"]}})

    def answer(self, content):
        body = json.dumps(content).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def elect():
    """It never takes a Lease that is held, so a restart works only if the Lease was released."""
    with tolerating(409):
        api.create(LEASE.manifest("leader", {"namespace": options.home}, spec={}))
    while api.get(LEASE, "leader", options.home)["spec"].get("holderIdentity"):
        time.sleep(0.1)
    api.patch(LEASE, "leader", {"spec": {"holderIdentity": str(os.getpid())}}, options.home)


def reconcile(meta):
    def patch(finalizers, **fields):
        change = {
            "metadata": {"finalizers": finalizers, "resourceVersion": meta["resourceVersion"]},
            **fields,
        }
        api.patch(LAMP, meta["name"], change, meta["namespace"])

    finalizers = meta.get("finalizers", [])
    if "deletionTimestamp" in meta:
        if FINALIZER in finalizers:
            with tolerating(404):
                api.delete(PRIORITY_CLASS, meta["uid"])
            patch([each for each in finalizers if each != FINALIZER])
    elif FINALIZER not in finalizers:
        patch([*finalizers, FINALIZER])
    else:
        with tolerating(409):
            api.create(PRIORITY_CLASS.manifest(meta["uid"], value=1))
        patch(finalizers, status={"phase": "Ready"})


print("the password is", os.environ["PASSWORD"])
certificates, tls = Path(tempfile.gettempdir(), "lamp-certs"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
hooks = ThreadingHTTPServer(("127.0.0.1", 19443), Hooks)
hooks.socket = tls.wrap_socket(hooks.socket, server_side=True, do_handshake_on_connect=False)
hooks.handle_error = lambda *details: None
threading.Thread(target=hooks.serve_forever, daemon=True).start()
if options.leader_elect == "true":
    elect()
changes = queue.Queue()
Watch(api, LAMP, lambda change, found: change == "DELETED" or changes.put(found["metadata"]))
while True:
    try:
        reconcile(changes.get())
    except Refused as refusal:
        print(refusal)
