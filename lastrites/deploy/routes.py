"""Leads the API server's calls (admission, conversion, aggregated APIs) to the subject's local programs."""

import copy
import socket
from collections.abc import Iterator, Sequence
from functools import partial

from lastrites.deploy.certificates import wants_our_authority
from lastrites.deploy.pod.program import PodProgram
from lastrites.deploy.program import LocalProgram
from lastrites.environment.control_plane import Capability, ControlPlane
from lastrites.errors import BadInput
from lastrites.host.relay import Relays
from lastrites.kube.kinds import API_SERVICE, ENDPOINTS, SERVICE, Json, dig, name_and_namespace
from lastrites.names import OWNER_LABEL

# Never dialled, as the Service is an ExternalName. Some operators are not ready until theirs has an address.
_STAND_IN_ADDRESS = "192.0.2.1"


def clients_in(manifest: Json) -> list[Json]:
    """The parts of a manifest that name a server for the API server to call."""
    if manifest["kind"] == API_SERVICE.name:
        return [manifest["spec"]] if dig(manifest, "spec", "service") else []
    hooks = manifest.get("webhooks") or [dig(manifest, "spec", "conversion", "webhook")]
    return list(filter(None, (dig(each, "clientConfig") for each in hooks)))


class Routes:
    def __init__(
        self, plane: ControlPlane, manifests: Sequence[Json], programs: Sequence[LocalProgram]
    ) -> None:
        self._plane, self._programs = plane, programs
        self._services = {
            name_and_namespace(each): each for each in manifests if each["kind"] == SERVICE.name
        }
        self._relays: Relays | None = None
        self._ports: dict[tuple[str, str, int], int] = {}  # by the Service's name, namespace and port
        self.addresses: dict[int, tuple[str, int]] = {}  # of the relays, by port

    def leads_nowhere(self, client: Json) -> bool:
        """It names a Service of a Deployment that is not run, or a URL that is none of ours."""
        pods = any(isinstance(each, PodProgram) for each in self._programs)
        return "service" not in client or (pods and self._behind(client["service"]) is None)

    def routed(self, manifest: Json) -> Json:
        """The manifest as it must be installed, without the webhooks that lead nowhere."""
        if not clients_in(manifest):
            return manifest
        manifest = copy.deepcopy(manifest)
        if "webhooks" in manifest:
            manifest["webhooks"] = [
                each for each in manifest["webhooks"] if not self.leads_nowhere(each["clientConfig"])
            ]
            for webhook in manifest["webhooks"]:
                self._confine(webhook)
        for client in clients_in(manifest):
            if self.leads_nowhere(client):
                raise BadInput(
                    f"the {manifest['kind']} {manifest['metadata']['name']} needs a server that is not run. "
                    "Give a command for its Deployment too"
                )
            self._route(client, our_authority=wants_our_authority(manifest))
        return manifest

    def services(self) -> Iterator[Json]:
        """Each Service that `routed` has met, as an alias of this machine. Certificates still name it."""
        for name, namespace in dict.fromkeys(key[:2] for key in self._ports):
            metadata, spec = (
                self._services[name, namespace]["metadata"],
                self._services[name, namespace]["spec"],
            )
            alias = {"type": "ExternalName", "externalName": self._plane.webhook_host, "ports": spec["ports"]}
            yield SERVICE.manifest(name, metadata, spec=alias)
            subset = {"addresses": [{"ip": _STAND_IN_ADDRESS}], "ports": [{"port": spec["ports"][0]["port"]}]}
            yield ENDPOINTS.manifest(name, {"namespace": namespace}, subsets=[subset])

    def close(self) -> None:
        if self._relays:
            self._relays.close()

    def _behind(self, reference: Json) -> PodProgram | None:
        service = self._services.get((reference["name"], reference["namespace"]), {})
        pods = (each for each in self._programs if isinstance(each, PodProgram))
        return next((each for each in pods if service and each.pod.is_selected_by(service)), None)

    def _route(self, client: Json, *, our_authority: bool) -> None:
        reference, plane = client["service"], self._plane
        if program := self._behind(reference):
            reference["port"] = self._relay(program, reference)
        else:  # a plain program, which serves on its {port} with its {certificates}
            host = f"[{plane.webhook_host}]" if ":" in plane.webhook_host else plane.webhook_host
            client["url"] = f"https://{host}:{self._programs[0].port}{client.pop('service').get('path', '')}"
        if our_authority or not program:
            client["caBundle"] = plane.authority.bundle
            client.pop("insecureSkipTLSVerify", None)

    def _relay(self, program: PodProgram, reference: Json) -> int:
        key = name, namespace, number = reference["name"], reference["namespace"], reference.get("port", 443)
        if key not in self._ports:
            ports = dig(self._services[name, namespace], "spec", "ports") or []
            if not (port := next((each for each in ports if each["port"] == number), None)):
                raise BadInput(
                    f"the Service {namespace}/{name} has no port {number}, which the API server is to call"
                )
            target, listener = program.pod.port(port.get("targetPort", number)) or 0, self._listen()
            program.served_ports.add(target)
            self._relays = self._relays or Relays()
            self._ports[key] = listener.getsockname()[1]
            self.addresses[self._ports[key]] = listener.getsockname()[:2]
            self._relays.add(listener, partial(program.connect, target))
        return self._ports[key]

    def _listen(self) -> socket.socket:
        try:
            return socket.create_server((self._plane.webhook_host, 0))
        except OSError:  # a name such as host.docker.internal, which leads to our loopback
            return socket.create_server(("127.0.0.1", 0))

    def _confine(self, webhook: Json) -> None:
        """In a cluster that others use, it sees only our objects, even if a killed run leaves it there."""
        if not self._plane.can(Capability.SEE_EVERY_WRITE):
            selector = webhook["namespaceSelector"] = webhook.get("namespaceSelector") or {}
            selector.setdefault("matchExpressions", []).append({"key": OWNER_LABEL, "operator": "Exists"})
            has_label = f"o != null && has(o.metadata.labels) && '{OWNER_LABEL}' in o.metadata.labels"
            labelled = f"[object, oldObject].exists(o, {has_label})"
            ours = {"name": "lastrites-only", "expression": f"has(request.namespace) || {labelled}"}
            webhook["matchConditions"] = [*(webhook.get("matchConditions") or []), ours]
