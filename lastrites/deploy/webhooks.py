"""Proves that the API server can call a subject: its webhooks, its conversions and its aggregated APIs."""

import base64
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from lastrites import timeouts
from lastrites.deploy.services import clients_in
from lastrites.environment.control_plane import Capability, ControlPlane
from lastrites.errors import LastritesError
from lastrites.host.ports import free_port
from lastrites.host.trust import verify_server
from lastrites.kube.api import Refused
from lastrites.kube.kinds import (
    API_SERVICE,
    CLUSTER_ROLE,
    SERVICE,
    WEBHOOK_CONFIGURATIONS,
    Json,
    Kind,
    dig,
    group_path,
)

_PROBE = "lastrites.example/webhook-probe"
_NOT_CALLED = "it was not called"
_NUDGE_SECONDS = 3

Connect = Callable[[Json], socket.socket]  # to the server behind a webhook's `service`


def await_reached(
    plane: ControlPlane, manifests: Sequence[Json], connect: Connect, check: Callable[[], None]
) -> None:
    def wait(obstacle: Callable[[], str | None], name: str) -> None:
        def cleared() -> bool:
            check()
            return not obstacle()

        timeouts.poll(cleared, timeouts.ASSERTION, lambda: f"the API server cannot call {name}: {obstacle()}")

    if manifests and plane.webhook_failure:  # one long wait is enough
        raise plane.webhook_failure
    for manifest in manifests:
        server = _Server(plane, manifest, connect)
        wait(server.untrusted, f"the server of the {manifest['kind']} {server.name}")
        if manifest["kind"] == API_SERVICE.name:
            wait(server.unavailable, f"the aggregated API {server.name}")
        for probe in server.probes():
            plane.install(probe)
            try:
                wait(lambda: _unreached(plane, probe), f"the subject's webhook at {plane.webhook_host}")  # noqa: B023
            except LastritesError as error:
                check()
                if not plane.can(Capability.SEE_EVERY_WRITE):
                    advice = "--webhook-host sets the address at which the API server reaches this machine."
                    plane.webhook_failure = LastritesError(f"{error}\n{advice}")
                raise plane.webhook_failure or error from None
            finally:
                plane.uninstall(probe)


def refuses_aliases(plane: ControlPlane, alias: Json, namespace: str) -> bool:
    """Whether the API server will not call a Service with this spec, which is an ExternalName."""
    service = SERVICE.manifest(
        f"lastrites-probe-{secrets.token_hex(4)}", {"namespace": namespace}, spec=alias
    )
    reference = {"name": service["metadata"]["name"], "namespace": namespace, "port": free_port()}
    probe, said = _probe(WEBHOOK_CONFIGURATIONS[0], {"service": reference}), [_NOT_CALLED]

    probe["webhooks"][0]["timeoutSeconds"] = 1

    def has_tried() -> bool:
        said[0] = _unreached(plane, probe) or ""
        return said[0] != _NOT_CALLED and "not found" not in said[0]

    with ExitStack() as installed:
        for each in (service, probe):
            plane.install(each)
            installed.callback(plane.uninstall, each)
        timeouts.poll(has_tried, timeouts.ASSERTION, lambda: f"the API server calls no webhook: {said[0]}")
    return "unsupported service type" in said[0]


class _Server:
    """Each method that asks the cluster gives what is in the way, or None."""

    def __init__(self, plane: ControlPlane, manifest: Json, connect: Connect) -> None:
        self._api, self._connect, self._kind = plane.api, connect, plane.api.kind_of(manifest)
        self.name, self._began = manifest["metadata"]["name"], time.monotonic()

    def untrusted(self) -> str | None:
        """A subject that issues its own certificate has to put it in two places first."""
        self._live = self._api.request("GET", self._kind.path(name=self.name))
        for client in self._clients():
            if (service := client.get("service")) and not client.get("insecureSkipTLSVerify"):
                try:
                    name = f"{service['name']}.{service['namespace']}.svc"
                    verify_server(partial(self._connect, service), name, base64.b64decode(client["caBundle"]))
                except KeyError:
                    return "nothing has given it a caBundle"
                except (OSError, ValueError) as error:
                    return str(error)
        return None

    def unavailable(self) -> str | None:
        spec = self._live["spec"]
        try:
            self._api.send("GET", group_path(f"{spec['group']}/{spec['version']}"))
        except Refused as refusal:
            # A change makes the API server look again at once, and not after its back-off. But it cannot
            # report what it saw if there has been another change meanwhile.
            round_ = int((time.monotonic() - self._began) / _NUDGE_SECONDS)
            nudge = {"metadata": {"annotations": {_PROBE: f"{self._began}-{round_}"}}}
            conditions = dig(self._api.patch(self._kind, self.name, nudge), "status", "conditions") or []
            return "; ".join(filter(None, [refusal.message, *(each.get("message") for each in conditions)]))
        return None

    def probes(self) -> list[Json]:
        """The API server loads a kind's configurations in order, so one more stands for them all.

        It trusts no certificate: a complaint about that proves the connection, and no request is sent.
        """
        return [_probe(self._kind, each) for each in self._clients()] if "webhooks" in self._live else []

    def _clients(self) -> list[Json]:
        """One for each server."""
        servers = {
            each["url"].split("/")[2] if "url" in each else str(each["service"] | {"path": ""}): each
            for each in clients_in(self._live)
        }
        return list(servers.values())


def _probe(kind: Kind, client: Json) -> Json:
    name = f"lastrites-probe-{secrets.token_hex(4)}"
    rule = {"apiGroups": [CLUSTER_ROLE.group], "apiVersions": ["*"], "resources": [CLUSTER_ROLE.plural]}
    webhook = {
        "name": "probe.lastrites.example",
        "clientConfig": {field: value for field, value in client.items() if field != "caBundle"},
        "rules": [rule | {"operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {_PROBE: name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return kind.manifest(name, webhooks=[webhook])


def _unreached(plane: ControlPlane, probe: Json) -> str | None:
    name = probe["metadata"]["name"]
    try:
        plane.api.create(CLUSTER_ROLE.manifest(name, {"labels": {_PROBE: name}}), dryRun="All")
    except Refused as refusal:
        return None if "x509" in refusal.message else refusal.message
    return _NOT_CALLED
