"""Runs a kubeconfig's `exec` plugin."""

import base64
import json
import math
import os
import ssl
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from lastrites.errors import BadInput
from lastrites.host.files import write_private
from lastrites.kube.credentials.renewal import Token
from lastrites.kube.kinds import Json
from lastrites.kube.kubeconfig import Context, Entry

_CLUSTER_INFO = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)


def run_plugin(context: Context, tls: ssl.SSLContext) -> Token:
    """A client certificate that it gives is loaded into `tls`."""
    plugin = context.user.fields["exec"]
    command = str(context.user.path(plugin["command"])) if os.sep in plugin["command"] else plugin["command"]
    interactive = plugin.get("interactiveMode") != "Never" and bool(sys.stdin) and sys.stdin.isatty()
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(context.cluster)
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    env = {each["name"]: str(each["value"]) for each in plugin.get("env") or []}
    failure = f"cannot sign in with {context.user.file}: {plugin['command']}"
    try:
        done = subprocess.run(
            [command, *map(str, plugin.get("args") or [])],
            env={**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive else subprocess.PIPE,
            errors="replace",
        )
    except OSError as error:
        raise BadInput(f"{failure}: {error.strerror}. {plugin.get('installHint') or ''}".strip()) from None
    if done.returncode:
        raise BadInput(f"{failure} ended with {done.returncode}. {done.stderr or ''}".strip())
    try:
        status = json.loads(done.stdout)["status"]
        if status.get("clientCertificateData") or not status.get("token"):
            with TemporaryDirectory() as folder:
                pair = f"{status['clientCertificateData']}\n{status['clientKeyData']}"
                tls.load_cert_chain(write_private(Path(folder, "client.pem"), pair))
        expiry = status.get("expirationTimestamp")
        return Token(status.get("token"), datetime.fromisoformat(expiry).timestamp() if expiry else math.inf)
    except (ValueError, KeyError, TypeError, AttributeError, ssl.SSLError):
        raise BadInput(f"{failure} printed no ExecCredential with a token or a certificate") from None


def _cluster_info(cluster: Entry) -> Json:
    info = {name: cluster.fields[name] for name in _CLUSTER_INFO if name in cluster.fields}
    if authority := cluster.fields.get("certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(cluster.path(authority).read_bytes()).decode()
    for each in cluster.fields.get("extensions") or []:
        if each["name"] == "client.authentication.k8s.io/exec":
            info["config"] = each["extension"]
    return info
