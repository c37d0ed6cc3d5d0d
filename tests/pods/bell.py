"""Each container of the bell operator, by its first argument. Standard library only, to fit in an image."""

import base64
import http.client
import json
import os
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
BELLS, FINALIZER = "/apis/pods.example/v1", "pods.example/muffle"


def send(method, path, body=None):
    tls = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    connection = http.client.HTTPSConnection("kubernetes.default.svc", context=tls)
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": kind}
    connection.request(method, path, body and json.dumps(body), headers)
    return connection.getresponse()


def serve(port, answer, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = answer(self.rfile.read(int(self.headers["Content-Length"] or 0))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

    server = ThreadingHTTPServer(("", port), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever).start()


def review(body):
    asked = json.loads(body)
    request = asked.pop("request")
    answer = {"uid": request["uid"], "allowed": "cracked" not in request["object"].get("spec", {})}
    return json.dumps(asked | {"response": answer | {"status": {"message": "it is cracked"}}})


def register_webhook(service):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/certs/tls.crt", "/certs/tls.key")
    serve(9443, review, tls)
    client = {"service": {"name": service, "namespace": "belfry"}}
    metadata = {"name": "tap"}
    if os.environ.get("INJECTED"):
        metadata["annotations"] = {"cert-manager.io/inject-ca-from": "belfry/serving"}
    else:
        client["caBundle"] = base64.b64encode(Path("/certs/ca.crt").read_bytes()).decode()
    rule = {
        "apiGroups": ["pods.example"],
        "apiVersions": ["*"],
        "resources": ["bells"],
        "operations": ["CREATE"],
    }
    webhook = {"name": "tap.pods.example", "clientConfig": client, "rules": [rule], "failurePolicy": "Ignore"}
    webhook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    send("POST", path, {"metadata": metadata, "webhooks": [webhook]}).read()


def from_the_sidecar():
    while True:
        try:
            (connection := http.client.HTTPConnection("localhost", 8080)).request("GET", "/")
            return connection.getresponse().read().decode()
        except OSError:
            time.sleep(0.05)


def facts():
    files = (Path("/usr/share/bell/tune"), Path("/shared/rope"), Path("/key/key"))
    found = {each.name: each.read_text() for each in files if each.exists()}
    found |= {name: os.environ.get(name, "") for name in ("HOME", "PITCH", "METAL", "KUBECONFIG")}
    found |= {"user": f"{os.getuid()}:{os.getgid()}", "folder": str(Path.cwd()), "words": sys.argv[1:]}
    return found | {"sidecar": from_the_sidecar(), "phase": "Ready"}


def ring():
    if service := os.environ.get("WEBHOOK"):
        register_webhook(service)
    while True:
        for line in send("GET", f"{BELLS}/bells?watch=1"):
            meta = (bell := json.loads(line)["object"])["metadata"]
            others = [each for each in meta.get("finalizers", []) if each != FINALIZER]
            wanted = others if "deletionTimestamp" in meta else [*others, FINALIZER]
            if set(wanted) != set(meta.get("finalizers", [])):
                change = {"metadata": {"finalizers": wanted, "resourceVersion": meta["resourceVersion"]}}
                path = f"{BELLS}/namespaces/{meta['namespace']}/bells/{meta['name']}"
                send("PATCH", path, change | {"status": bell.get("status") or facts()}).read()


def make_secret(name):
    made = send(
        "POST",
        "/api/v1/namespaces/belfry/secrets",
        {"metadata": {"name": name}, "stringData": {"key": "cut"}},
    )
    sys.exit(None if made.status in (201, 409) else made.read().decode())


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["hang"]:
            Path("/shared/rope").write_text("hung")
        case ["echo"]:
            serve(8080, lambda body: Path("/shared/rope").read_text())
        case ["secret", name]:
            make_secret(name)
        case ["ring", *_]:
            ring()
        case words:
            sys.exit(f"cannot {' '.join(words)}")
