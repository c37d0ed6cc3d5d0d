"""Leads the calls of an API server that is not ours to this machine, and on into the subject's Pods."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from lastrites.deploy import webhooks
from lastrites.deploy.services import Services, endpoints
from lastrites.environment.control_plane import ControlPlane
from lastrites.errors import LastritesError
from lastrites.host.relay import Relays
from lastrites.kube.kinds import SERVICE, Json, name_and_namespace

_NEVER_DIALLED = "192.0.2.1"  # some operators are not ready until their Service has an address


class Detours:
    """Each Service becomes an alias of this machine, so that certificates which name it stay true.

    With aggregator routing, as on k3s, an API server refuses aliases. There it gets Endpoints instead.
    """

    def __init__(self, plane: ControlPlane, services: Services) -> None:
        self._plane, self._services, self._relays = plane, services, Relays()
        self._ports: dict[tuple[str, str], dict[int, int]] = {}  # ours, by the Service and its own port
        self._namespace = "default"

    def port_to_call(self, service: Json, number: int) -> int:
        """Opens the way to this port of the Service."""
        key = name, self._namespace = name_and_namespace(service)
        if number not in (ports := self._ports.setdefault(key, {})):
            listener = self._listen()
            ports[number] = listener.getsockname()[1]
            self._relays.add(listener, partial(self._services.connect, name, self._namespace, number))
        return number if self._needs_endpoints else ports[number]

    def own_port(self, reference: Json) -> int:
        """The Service's, for one that `port_to_call` gave."""
        ports = self._ports.get((reference["name"], reference["namespace"]), {})
        return next((own for own, ours in ports.items() if ours == reference["port"]), int(reference["port"]))

    def objects(self, service: Json) -> Iterator[Json]:
        opened, metadata = self._ports[name_and_namespace(service)], service["metadata"]
        ports = [
            {key: each[key] for key in ("name", "port") if key in each} for each in service["spec"]["ports"]
        ]
        spec: Json = {"ports": ports}
        if not self._needs_endpoints:
            spec |= self._alias
        yield SERVICE.manifest(metadata["name"], metadata, spec=spec)
        address = self._plane.webhook_host if self._needs_endpoints else _NEVER_DIALLED
        yield from endpoints(
            service, address, [(each, opened[each["port"]]) for each in ports if each["port"] in opened]
        )

    def close(self) -> None:
        self._relays.close()

    @property
    def _alias(self) -> Json:
        return {"type": "ExternalName", "externalName": self._plane.webhook_host}

    @cached_property
    def _needs_endpoints(self) -> bool:
        if not webhooks.refuses_aliases(self._plane, self._alias, self._namespace):
            return False
        with suppress(ValueError):
            if not ipaddress.ip_address(self._plane.webhook_host).is_loopback:
                return True
        raise LastritesError(
            "this API server has aggregator routing on, so it calls a webhook only at the address of an "
            f"endpoint, which {self._plane.webhook_host} cannot be. Give --webhook-host an IP address of "
            "this machine that is not loopback, or use the embedded back end"
        )

    def _listen(self) -> socket.socket:
        try:
            return socket.create_server((self._plane.webhook_host, 0))
        except OSError:  # a name such as host.docker.internal, which leads to our loopback
            return socket.create_server(("127.0.0.1", 0))
