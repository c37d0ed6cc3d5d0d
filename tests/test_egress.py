"""The embedded API server dials nothing itself."""

import socket

import psutil
import pytest

from lastrites import timeouts
from lastrites.kube.api import Refused
from lastrites.kube.kinds import CONFIG_MAP, SERVICE, Kind
from lastrites.proxy import egress

VALIDATING = Kind(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    namespaced=False,
)


@pytest.fixture
def refusal_by(sandbox):
    """What the API server says when it cannot call a webhook at this address."""
    assert egress.FLAG in psutil.Process(sandbox.plane.processes["kube-apiserver"].pid).cmdline()
    labels, said = {"guarded": sandbox.namespace}, []

    def is_refused():
        guarded = CONFIG_MAP.manifest("guarded", {"namespace": sandbox.namespace, "labels": labels})
        try:
            sandbox.api.create(guarded, dryRun="All")
        except Refused as refusal:
            said.append(refusal.message)
        return said

    def refusal_by(**client):
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}
        webhook = {"name": "guard.example.com", "clientConfig": client, "rules": [rule], "timeoutSeconds": 1}
        webhook |= {"objectSelector": {"matchLabels": labels}, "sideEffects": "None"}
        webhook |= {"admissionReviewVersions": ["v1"]}
        sandbox.create(VALIDATING.manifest(sandbox.namespace, webhooks=[webhook]))
        timeouts.poll(is_refused, timeouts.ASSERTION, lambda: "the webhook is not called")
        return said[0]

    return refusal_by


def test_call_to_a_service_is_refused_at_the_selector(sandbox, refusal_by):
    sandbox.create(SERVICE.manifest("hooks", spec={"ports": [{"port": 443}]}))
    address = sandbox.api.get(SERVICE, "hooks", sandbox.namespace)["spec"]["clusterIP"]
    said = refusal_by(service={"name": "hooks", "namespace": sandbox.namespace})
    assert f"lastrites serves nothing at {address}:443" in said


def test_call_to_a_url_is_refused_at_the_selector(refusal_by):
    assert "lastrites serves nothing at hooks.invalid:8443" in refusal_by(url="https://hooks.invalid:8443")


def test_call_to_loopback_arrives(refusal_by):
    with socket.create_server(("127.0.0.1", 0)) as server:
        refusal_by(url=f"https://127.0.0.1:{server.getsockname()[1]}")
        server.settimeout(timeouts.REQUEST)
        with server.accept()[0] as connection:
            assert connection.recv(1) == b"\x16"  # a TLS handshake
