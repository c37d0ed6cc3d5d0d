"""Decides where each connection of a Pod goes. Those to a name or a fake come to a listener of ours."""

import socket
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from lastrites.host.keys import Authority
from lastrites.host.relay import Relays
from lastrites.host.sandbox.network import PrivateNetwork
from lastrites.proxy.egress import is_loopback
from lastrites.proxy.outside import connection, names, opaque
from lastrites.proxy.outside.link import Destination, Link

_LOCAL = "127.0.0.1"


@dataclass(frozen=True)
class Fakes:
    """The ports on this machine's loopback that a Pod in this namespace may reach."""

    by_host: Mapping[str, int]
    open_ports: Collection[int]
    namespace: str


class Gateway:
    """`destination` puts a host, its port and the port of its fake into the running scenario."""

    def __init__(
        self,
        network: PrivateNetwork,
        relays: Relays,
        fakes: Fakes,
        authority: Authority,
        destination: Callable[[str, int, int | None], Destination],
    ) -> None:
        self._network, self._relays, self._fakes = network, relays, fakes
        self._authority, self._destination = authority, destination
        self._listeners: dict[tuple[str, int], int] = {}  # the port of each, by what was dialled
        for port in fakes.open_ports:
            self._serve(network.listen(_LOCAL, port), partial(destination, _LOCAL, port, port), None)
        self._names = names.Names(network.listen(names.ADDRESS, 53, socket.SOCK_DGRAM))

    def route(self, address: str, port: int) -> tuple[str, int]:
        """Where a connection goes instead. No port that was dialled is bound, as the Pod may want it."""
        name = self._names.of(address)
        if not name and is_loopback(address) and self._network.is_listened_on(port):
            return address, port
        host = name or address
        fake = names.port_for(host, self._fakes.by_host, self._fakes.namespace)
        if not fake and is_loopback(address) and not name:
            fake = self._fakes.by_host.get("localhost")
        if not (name or fake):
            if not (address == "::1" and port in self._fakes.open_ports):  # it tries IPv4 next
                self._destination(host, port, None).refuse(opaque.METHOD, "unknown")
            return address, port
        local = address if name else _LOCAL
        if (host, port) not in self._listeners:
            listener = self._network.listen(local, 0)
            self._listeners[host, port] = listener.getsockname()[1]
            self._serve(listener, partial(self._destination, host, port, fake), self._authority)
        return local, self._listeners[host, port]

    def close(self) -> None:
        self._names.close()

    def _serve(
        self, listener: socket.socket, destination: Callable[[], Destination], authority: Authority | None
    ) -> None:
        self._relays.serve(listener, lambda *ends: connection.serve(Link(*ends), destination(), authority))
