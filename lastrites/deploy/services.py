"""What stands in for kube-proxy: which of the subject's Pods is behind a Service, and the way into it."""

import re
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from lastrites.deploy.pod.program import PodProgram
from lastrites.errors import BadInput, LastritesError
from lastrites.kube.api import Api
from lastrites.kube.kinds import (
    API_SERVICE,
    CRD,
    ENDPOINTS,
    SERVICE,
    WEBHOOK_CONFIGURATIONS,
    Json,
    Kind,
    dig,
    name_and_namespace,
)
from lastrites.kube.watch import Watch
from lastrites.names import OWNER_LABEL, SET_UP
from lastrites.proxy.egress import NotServed, is_loopback, to_loopback

_ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")


def clients_in(manifest: Json) -> list[Json]:
    """The parts of a manifest that name a server for the API server to call."""
    if manifest["kind"] == API_SERVICE.name:
        return [manifest["spec"]] if dig(manifest, "spec", "service") else []
    if manifest["kind"] == CRD.name and len(dig(manifest, "spec", "versions") or ()) == 1:
        return []  # nothing is ever converted, so its webhook may well be a scaffold's leftover
    hooks = manifest.get("webhooks") or [dig(manifest, "spec", "conversion", "webhook")]
    return list(filter(None, (dig(each, "clientConfig") for each in hooks)))


def endpoints(service: Json, address: str, ports: Sequence[tuple[Json, int]]) -> Iterator[Json]:
    """For a Service with no selector. Each of `ports` is one of its own, and the port at that address."""
    name, namespace = name_and_namespace(service)
    named = [{"name": port.get("name", ""), "port": number} for port, number in ports]
    unmirrored = {"namespace": namespace, "labels": {"endpointslice.kubernetes.io/skip-mirror": "true"}}
    yield ENDPOINTS.manifest(name, unmirrored, subsets=[{"addresses": [{"ip": address}], "ports": named}])
    yield _ENDPOINT_SLICE.manifest(
        name,
        {"namespace": namespace, "labels": {"kubernetes.io/service-name": name}},
        addressType="IPv6" if ":" in address else "IPv4",
        endpoints=[{"addresses": [address], "conditions": {"ready": True}}],
        ports=named,
    )


class Services:
    def __init__(self, api: Api, manifests: Sequence[Json], pods: Sequence[PodProgram]) -> None:
        self._api, self._pods = api, pods
        self.shipped = {name_and_namespace(each): each for each in manifests if each["kind"] == SERVICE.name}
        self.called: set[str] = set()  # the programs to which a Service or its Endpoints have led
        self._unserved = ""
        self._watch: Watch | None = None
        self._starting = threading.Lock()

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    def behind(self, service: Json) -> PodProgram | None:
        shipped = self.shipped.get(name_and_namespace(service), {})
        selecting = service if dig(service, "spec", "selector") else shipped
        by_template = (each for each in self._pods if each.pod.is_selected_by(selecting))
        by_object = (each for each in self._pods if each.pod.is_selected_by(selecting, each.read_labels()))
        return next(by_template, None) or next(by_object, None)

    def address_of(self, program: PodProgram) -> str:
        """What its Endpoints say. These addresses are set aside for examples, and nothing dials them."""
        return f"192.0.2.{self._pods.index(program) + 1}"

    def target(self, service: Json, number: int) -> tuple[PodProgram, int]:
        """The Pod behind a Service's port, and its own port."""
        name, namespace = name_and_namespace(service)
        program = self.behind(service)
        for each in dig(service, "spec", "ports") or []:
            if (
                program
                and each["port"] == number
                and (port := program.pod.port(each.get("targetPort", number)))
            ):
                return program, port
        raise BadInput(f"the Service {namespace}/{name} has no port {number} that leads to a container")

    def connect(self, name: str, namespace: str, number: int) -> socket.socket:
        service = self.shipped.get((name, namespace)) or self._api.get(SERVICE, name, namespace)
        return self._enter(service, f"{name}.{namespace}.svc", number)

    def dial(self, host: str, port: int) -> socket.socket:
        """The route for an API server's calls, whenever their webhooks were registered."""
        if is_loopback(host):
            return self._on_loopback(host, port)
        if program := next((each for each in self._pods if self.address_of(each) == host), None):
            return self._call(program, port)
        with self._starting:  # it probes an aggregated API hundreds of times, so a list for each is too slow
            watch = self._watch = self._watch or Watch(self._api, SERVICE, lambda change, found: None)
        if (service := _at(host, watch.present)) and self.behind(service):
            return self._enter(service, host, port)
        service = _at(host, self._api.items(SERVICE))  # the watch may lag
        if not (service and self.behind(service)):
            self._note_unserved(host, service)
        return self._enter(service, host, port)

    def check(self) -> None:
        """A webhook that is ignored when it fails would otherwise pass for one that agrees."""
        if unserved := self._unserved:
            raise LastritesError(unserved)

    def forget_calls(self) -> None:
        self._unserved = ""

    def _enter(self, service: Json | None, host: str, number: int) -> socket.socket:
        if not (service and self.behind(service)):
            raise NotServed(host, number)
        try:
            program, port = self.target(service, number)
        except BadInput as error:
            raise ConnectionRefusedError(str(error)) from None
        return self._call(program, port)

    def _call(self, program: PodProgram, port: int) -> socket.socket:
        self.called.add(program.program.name)
        return program.connect(port)

    def _on_loopback(self, host: str, port: int) -> socket.socket:
        """That is a Pod's own address. Through the API server it reaches no more than it does by itself."""
        for program in self._pods:
            with suppress(OSError):
                return program.connect(port)
        if all(each.is_isolated for each in self._pods):
            raise NotServed(host, port)
        return to_loopback(host, port)

    def _note_unserved(self, host: str, service: Json | None) -> None:
        for kind in (*WEBHOOK_CONFIGURATIONS, API_SERVICE, CRD):
            for each in self._api.items(kind):
                is_a_scenarios = (dig(each, "metadata", "labels", OWNER_LABEL) or SET_UP) != SET_UP
                clients = clients_in(each | {"kind": kind.name})
                if not is_a_scenarios and any(_calls(client, host, service) for client in clients):
                    server = "the Service {1}/{0}".format(*name_and_namespace(service)) if service else host
                    self._unserved = (
                        f"the {kind.name} {each['metadata']['name']} makes the API server call {server}, and "
                        "no Pod that lastrites runs is behind that. Put its workload among the manifests and "
                        "let it run, or turn that webhook off"
                    )


def _at(host: str, services: Sequence[Json]) -> Json | None:
    return next((each for each in services if host in _names_of(each)), None)


def _names_of(service: Json) -> set[str]:
    short = "{}.{}".format(*name_and_namespace(service))
    return {*(dig(service, "spec", "clusterIPs") or []), short, f"{short}.svc", f"{short}.svc.cluster.local"}


def _calls(client: Json, host: str, service: Json | None) -> bool:
    if reference := client.get("service"):
        return bool(service) and (reference["name"], reference["namespace"]) == name_and_namespace(
            service or {}
        )
    return bool(re.match(rf"https://\[?{re.escape(host)}\]?([:/]|$)", client["url"]))
