"""Asks a container over HTTP, as a kubelet or Prometheus would: its probes, and its metrics."""

import http.client
import re
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress

from lastrites import timeouts
from lastrites.deploy.pod.spec import Pod
from lastrites.kube.kinds import Json

_LONGEST_ANSWER = 2**24


def passes(pod: Pod, probe: Json | None, connect: Callable[[int], socket.socket]) -> bool:
    """A gRPC probe counts as passed once its port is open, and a command is not run."""
    probe = probe or {}
    request = probe.get("httpGet")
    if not (target := request or probe.get("tcpSocket") or probe.get("grpc")):
        return True
    with suppress(OSError, http.client.HTTPException), connect(pod.port(target["port"]) or 0) as connection:
        return not request or 200 <= _get(connection, request, probe.get("timeoutSeconds", 1))[0] < 400
    return False


class Scraper:
    """Tries the ports that the Pod's names or flags give for metrics, and those with no name."""

    def __init__(self, pod: Pod, flags: Sequence[str], token: str) -> None:
        self._headers = [{"name": "Authorization", "value": f"Bearer {token}"}] * bool(token)
        named = [port for name, port in pod.ports.items() if re.search("metric|prom", str(name))]
        flagged = re.findall(r"-metrics[\w-]*[= ](?:\S*:)?(\d{2,5})\b", " ".join(flags))
        unnamed = [port for name, port in pod.ports.items() if name == port]
        ports = dict.fromkeys([*map(int, flagged), *named, 8080, *unnamed])
        self._ways: dict[int, tuple[str, ...]] = dict.fromkeys(ports, ("HTTP", "HTTPS"))

    def read(self, connect: Callable[[int], socket.socket]) -> str:
        for port, scheme in [(port, each) for port, schemes in self._ways.items() for each in schemes]:
            request = {"path": "/metrics", "scheme": scheme, "httpHeaders": self._headers}
            with suppress(OSError, OverflowError, http.client.HTTPException), connect(port) as connection:
                status, text = _get(connection, request, 2)
                if status == http.HTTPStatus.OK:
                    self._ways[port] = (scheme,)  # the wrong one leaves an error in its log each time
                    return text
        return ""


def _get(connection: socket.socket, request: Json, seconds: float) -> tuple[int, str]:
    connection.settimeout(timeouts.scaled(seconds))
    client = http.client.HTTPConnection(*connection.getpeername())
    client.sock = _trusting().wrap_socket(connection) if request.get("scheme") == "HTTPS" else connection
    with client.sock:
        headers = {each["name"]: each["value"] for each in request.get("httpHeaders") or []}
        client.request("GET", "/" + request.get("path", "").lstrip("/"), headers=headers)
        with client.getresponse() as response:
            return response.status, response.read(_LONGEST_ANSWER).decode(errors="replace")


def _trusting() -> ssl.SSLContext:
    """The kubelet checks no certificate either."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
