"""An API server's only way out. With this as its egress selector it dials nothing itself.

Each call to a webhook, an aggregated API or a kubelet arrives on a Unix socket as `CONNECT HOST:PORT`,
where a Service is named by its cluster IP. The API server quotes a refusal's reason in its own error.
"""

import asyncio
import ipaddress
import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from lastrites.host.relay import Relays, carry

_SOCKET, _CONFIGURATION = "egress", "egress.json"
FLAG = f"--egress-selector-config-file={_CONFIGURATION}"

Route = Callable[[str, int], socket.socket]  # connects to a host's port, or raises OSError


class NotServed(OSError):
    def __init__(self, host: str, port: int) -> None:
        super().__init__(f"lastrites serves nothing at {host}:{port}, and lets no call leave this machine")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def to_loopback(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise NotServed(host, port)
    return socket.create_connection((host, port))


class Egress:
    """For an API server that has `FLAG`, and `folder` as its working folder."""

    def __init__(self, folder: Path) -> None:
        self.route: Route = to_loopback
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": _SOCKET}}}
        configuration = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [
                {"name": name, "connection": connection} for name in ("cluster", "controlplane")
            ],
        }
        (folder / _CONFIGURATION).write_text(json.dumps(configuration))
        listener = _listen_in(folder)
        self._relays = Relays()
        self._relays.serve(listener, self._tunnel)

    def close(self) -> None:
        self._relays.close()

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        target = urlsplit("//" + (await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        try:
            far = await asyncio.to_thread(self.route, target.hostname or "", target.port or 443)
        except OSError as refusal:
            reason = " ".join((refusal.strerror or str(refusal)).split())
            writer.write(f"HTTP/1.1 503 {reason}\r\nContent-Length: 0\r\n\r\n".encode())
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await carry(reader, writer, far)


def _listen_in(folder: Path) -> socket.socket:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        short = f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else folder  # 107 bytes at most
        return socket.create_server(f"{short}/{_SOCKET}", family=socket.AF_UNIX, backlog=512)
    finally:
        os.close(descriptor)
