"""A container's readiness or startup probe."""

import http.client
import socket
import ssl
from collections.abc import Callable

from lastrites import timeouts
from lastrites.deploy.pod.spec import Pod
from lastrites.kube.kinds import Json


def passes(pod: Pod, probe: Json | None, connect: Callable[[int], socket.socket]) -> bool:
    """A gRPC probe counts as passed once its port is open, and a command is not run."""
    probe = probe or {}
    request = probe.get("httpGet")
    if not (target := request or probe.get("tcpSocket") or probe.get("grpc")):
        return True
    try:
        with connect(port := pod.port(target["port"]) or 0) as connection:
            if not request:
                return True
            connection.settimeout(timeouts.scaled(probe.get("timeoutSeconds", 1)))
            client = http.client.HTTPConnection("127.0.0.1", port)
            client.sock = (
                _trusting().wrap_socket(connection) if request.get("scheme") == "HTTPS" else connection
            )
            with client.sock:
                headers = {each["name"]: each["value"] for each in request.get("httpHeaders") or []}
                client.request("GET", "/" + request.get("path", "").lstrip("/"), headers=headers)
                with client.getresponse() as response:
                    return 200 <= response.status < 400
    except (OSError, http.client.HTTPException):
        return False


def _trusting() -> ssl.SSLContext:
    """The kubelet checks no certificate either."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
