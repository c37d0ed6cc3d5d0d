"""A Pod's network, for one start: what it can reach, and under which names."""

import socket
from collections.abc import Collection
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from lastrites.deploy.pod.spec import Pod
from lastrites.environment.control_plane import ControlPlane
from lastrites.host.keys import API_ADDRESS, API_NAMES
from lastrites.host.relay import Relays
from lastrites.host.sandbox.network import PrivateNetwork

_HTTPS = 443


class PodNetwork:
    """Everything listens before the first container starts. Each gets these `files` and `variables`."""

    def __init__(self, pod: Pod, plane: ControlPlane, open_ports: Collection[int]) -> None:
        domains = f"{pod.namespace}.svc.cluster.local svc.cluster.local cluster.local"
        hosts = [f"127.0.0.1 localhost {pod.name}", "::1 ip6-localhost", " ".join((API_ADDRESS, *API_NAMES))]
        self.variables: dict[str, str] = {}
        self.files = {
            Path("/etc/hosts"): "".join(f"{each}\n" for each in hosts).encode(),
            Path("/etc/resolv.conf"): f"nameserver 127.0.0.53\nsearch {domains}\noptions ndots:5\n".encode(),
        }
        with ExitStack() as opened:
            self.private = opened.enter_context(closing(PrivateNetwork()))
            self._relays = opened.enter_context(closing(Relays()))
            api = urlsplit(plane.proxy.url).port or 0
            for port in {api, *open_ports}:
                self._forward("127.0.0.1", port, port)
            self._forward(API_ADDRESS, api, api)
            if _HTTPS not in pod.ports.values():  # or it could not listen on every address
                self._forward(API_ADDRESS, _HTTPS, api)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def _forward(self, host: str, port: int, to: int) -> None:
        """To a port on this machine's loopback."""
        self._relays.add(
            self.private.listen(host, port), partial(socket.create_connection, ("127.0.0.1", to))
        )
