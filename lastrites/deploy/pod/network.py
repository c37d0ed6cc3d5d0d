"""A Pod's network, for one start: what it can reach, and under which names."""

import socket
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from lastrites.deploy.pod import trust
from lastrites.deploy.pod.spec import Pod
from lastrites.environment.control_plane import ControlPlane
from lastrites.errors import LastritesError
from lastrites.facts.outside import names_an_object
from lastrites.host.keys import API_ADDRESS, API_NAMES
from lastrites.host.relay import Relays
from lastrites.host.sandbox.network import PrivateNetwork
from lastrites.proxy.outside import names
from lastrites.proxy.outside.gateway import Fakes, Gateway
from lastrites.proxy.outside.link import Destination
from lastrites.scenario.run import ScenarioRun

_HTTPS = 443


class PodNetwork:
    """Everything listens before the first container starts. Each gets these `files` and `variables`."""

    def __init__(
        self,
        pod: Pod,
        plane: ControlPlane,
        open_ports: Collection[int],
        outside: Mapping[str, int],
        running: Callable[[], ScenarioRun],
    ) -> None:
        domains = f"{pod.namespace}.svc.cluster.local svc.cluster.local cluster.local"
        hosts = [f"127.0.0.1 localhost {pod.name}", "::1 ip6-localhost", " ".join((API_ADDRESS, *API_NAMES))]
        self._running, self.variables = running, trust.VARIABLES
        self.files = trust.files(plane.authority.pem) | {
            Path("/etc/hosts"): "".join(f"{each}\n" for each in hosts).encode(),
            # With no dots asked for, a name comes to us as it was written, and not with each domain.
            Path(
                "/etc/resolv.conf"
            ): f"nameserver {names.ADDRESS}\nsearch {domains}\noptions ndots:0\n".encode(),
        }
        with ExitStack() as opened:
            self._relays = opened.enter_context(closing(Relays()))
            self.private = opened.enter_context(closing(PrivateNetwork()))
            if outside and not self.private.sees_connections:
                raise LastritesError(
                    "--outside needs seccomp's notifications, which Linux has from 5.5 on, and this machine "
                    "does not give. Point the operator at 127.0.0.1, and use --open-port"
                )
            api = urlsplit(plane.proxy.url).port or 0
            self._forward("127.0.0.1", api, api)
            self._forward(API_ADDRESS, api, api)
            if _HTTPS not in pod.ports.values():  # or it could not listen on every address
                self._forward(API_ADDRESS, _HTTPS, api)
            fakes = Fakes(outside, set(open_ports) - {api}, pod.namespace)
            gateway = Gateway(self.private, self._relays, fakes, plane.authority, self._destination)
            opened.callback(gateway.close)
            self.private.route = gateway.route
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def _destination(self, host: str, port: int, fake: int | None) -> Destination:
        run = self._running()
        return Destination(host, port, fake, run.history, run.faults, partial(names_an_object, run.history))

    def _forward(self, host: str, port: int, to: int) -> None:
        """To a port on this machine's loopback."""
        self._relays.add(
            self.private.listen(host, port), partial(socket.create_connection, ("127.0.0.1", to))
        )
