"""Leads the API server's calls (admission, conversion, aggregated APIs) to the subject's programs."""

import copy
import socket
from collections.abc import Iterator, Sequence

from lastrites.deploy.certificates import injectors, is_for_cert_manager, wants_our_authority
from lastrites.deploy.detours import Detours
from lastrites.deploy.pod.program import PodProgram
from lastrites.deploy.program import LocalProgram
from lastrites.deploy.services import Services, clients_in, endpoints
from lastrites.environment.control_plane import Capability, ControlPlane
from lastrites.environment.embedded.control_plane import EmbeddedControlPlane
from lastrites.environment.existing.registrations import CONFINEMENT
from lastrites.errors import BadInput
from lastrites.kube.kinds import CRD, Json, name_and_namespace
from lastrites.names import OWNER_LABEL
from lastrites.proxy.egress import to_loopback


class Routes:
    """Our own API server is led by Service, through its egress selector. Any other needs `Detours`."""

    def __init__(
        self, plane: ControlPlane, manifests: Sequence[Json], programs: Sequence[LocalProgram]
    ) -> None:
        self._plane, self._programs = plane, programs
        self._pods = [each for each in programs if isinstance(each, PodProgram)]
        self.services = Services(plane.api, manifests, self._pods)
        self._called: dict[tuple[str, str], Json] = {}  # the Services that `routed` has met
        self._egress = plane.egress if self._pods and isinstance(plane, EmbeddedControlPlane) else None
        self._detours = Detours(plane, self.services) if self._pods and not self._egress else None
        if self._egress:
            self._egress.route = self.services.dial
        needs_injectors = self._egress and any(map(is_for_cert_manager, manifests))
        self._injectors = injectors(plane.api, plane.authority) if needs_injectors else []

    def leads_nowhere(self, client: Json) -> bool:
        """It names a Service of a workload that is not run, or a URL that is none of ours."""
        return "service" not in client or bool(self._pods and not self._service(client["service"]))

    def is_left_to_the_operator(self, manifest: Json) -> bool:
        """A CRD may name a Service that is nowhere, for its operator to correct. Elsewhere it may exist."""
        named = [each["service"] for each in clients_in(manifest) if "service" in each]
        is_unknown = any((it["name"], it["namespace"]) not in self.services.shipped for it in named)
        return bool(self._egress) and manifest["kind"] == CRD.name and is_unknown

    def routed(self, manifest: Json) -> Json:
        """The manifest as it must be installed, without the webhooks that lead nowhere."""
        if not clients_in(manifest) or self.is_left_to_the_operator(manifest):
            return manifest
        manifest = copy.deepcopy(manifest)
        if manifest.get("webhooks"):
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

    def service_objects(self) -> Iterator[Json]:
        """Each Service that `routed` has met, with the Endpoints that no Pod in the cluster would give it."""
        for service in self._called.values():
            if self._detours:
                yield from self._detours.objects(service)
            elif program := self.services.behind(service):
                yield service | {"spec": service["spec"] | {"selector": None}}
                ports = [
                    (each, program.pod.port(each.get("targetPort", each["port"])))
                    for each in service["spec"]["ports"]
                ]
                served = [(each, number) for each, number in ports if number]
                yield from endpoints(service, self.services.address_of(program), served)

    def connect(self, reference: Json) -> socket.socket:
        """To the server that an installed webhook names."""
        port = self._detours.own_port(reference) if self._detours else reference["port"]
        return self.services.connect(reference["name"], reference["namespace"], port)

    def close(self) -> None:
        for each in self._injectors:
            each.close()
        if self._detours:
            self._detours.close()
        if self._egress:
            self._egress.route = to_loopback
        self.services.close()

    def _service(self, reference: Json) -> Json | None:
        """If one of the subject's Pods is behind it."""
        service = self.services.shipped.get((reference["name"], reference["namespace"]))
        return service if service and self.services.behind(service) else None

    def _route(self, client: Json, *, our_authority: bool) -> None:
        reference, plane = client["service"], self._plane
        if service := self._service(reference):
            program, port = self.services.target(service, number := reference.get("port", 443))
            program.served_ports.add(port)
            self._called[name_and_namespace(service)] = service
            if self._detours:
                reference["port"] = self._detours.port_to_call(service, number)
        else:  # a plain program, which serves on its {port} with its {certificates}
            host = f"[{plane.webhook_host}]" if ":" in plane.webhook_host else plane.webhook_host
            client["url"] = f"https://{host}:{self._programs[0].port}{client.pop('service').get('path', '')}"
        if our_authority or not service:
            client["caBundle"] = plane.authority.bundle
            client.pop("insecureSkipTLSVerify", None)

    def _confine(self, webhook: Json) -> None:
        """In a cluster that others use, it sees only our objects, even if a killed run leaves it there."""
        if not self._plane.can(Capability.SEE_EVERY_WRITE):
            selector = webhook["namespaceSelector"] = webhook.get("namespaceSelector") or {}
            selector.setdefault("matchExpressions", []).append({"key": OWNER_LABEL, "operator": "Exists"})
            has_label = f"o != null && has(o.metadata.labels) && '{OWNER_LABEL}' in o.metadata.labels"
            labelled = f"[object, oldObject].exists(o, {has_label})"
            ours = {"name": CONFINEMENT, "expression": f"has(request.namespace) || {labelled}"}
            webhook["matchConditions"] = [*(webhook.get("matchConditions") or []), ours]
