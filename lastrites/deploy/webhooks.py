"""Proves that the API server can call a subject: its webhooks, its conversions and its aggregated APIs."""

import base64
import secrets
import socket
import ssl
from collections.abc import Callable, Mapping, Sequence

from lastrites import timeouts
from lastrites.deploy.routes import clients_in
from lastrites.environment.control_plane import Capability, ControlPlane
from lastrites.errors import LastritesError
from lastrites.kube.api import Refused
from lastrites.kube.kinds import API_SERVICE, CLUSTER_ROLE, Json, dig, group_path

_PROBE = "lastrites.example/webhook-probe"

Addresses = Mapping[int, tuple[str, int]]  # where each port that the API server calls is listening


def await_reached(
    plane: ControlPlane, manifests: Sequence[Json], addresses: Addresses, check: Callable[[], None]
) -> None:
    def wait(obstacle: Callable[[], str | None], name: str) -> None:
        def cleared() -> bool:
            check()
            return not obstacle()

        timeouts.poll(cleared, timeouts.ASSERTION, lambda: f"the API server cannot call {name}: {obstacle()}")

    if manifests and plane.webhook_failure:  # one long wait is enough
        raise plane.webhook_failure
    for manifest in manifests:
        server = _Server(plane, manifest, addresses)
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


class _Server:
    """Each method that asks the cluster gives what is in the way, or None."""

    def __init__(self, plane: ControlPlane, manifest: Json, addresses: Addresses) -> None:
        self._api, self._addresses, self._kind = plane.api, addresses, plane.api.kind_of(manifest)
        self.name = manifest["metadata"]["name"]

    def untrusted(self) -> str | None:
        """A subject that issues its own certificate has to put it in two places first."""
        self._live = self._api.request("GET", self._kind.path(name=self.name))
        for client in self._clients():
            if (service := client.get("service")) and not client.get("insecureSkipTLSVerify"):
                try:
                    self._shake_hands(service, client["caBundle"])
                except KeyError:
                    return "nothing has given it a caBundle, or its port has been changed"
                except (OSError, ValueError) as error:
                    return str(error)
        return None

    def unavailable(self) -> str | None:
        spec = self._live["spec"]
        try:
            self._api.send("GET", group_path(f"{spec['group']}/{spec['version']}"))
        except Refused as refusal:
            # A change makes the API server look again at once, and not after its back-off.
            nudge = {"metadata": {"annotations": {_PROBE: secrets.token_hex(4)}}}
            conditions = dig(self._api.patch(self._kind, self.name, nudge), "status", "conditions") or []
            return "; ".join(filter(None, [refusal.message, *(each.get("message") for each in conditions)]))
        return None

    def probes(self) -> list[Json]:
        """The API server loads a kind's configurations in order, so one more stands for them all.

        It trusts no certificate: a complaint about that proves the connection, and no request is sent.
        """
        return [self._probe(each) for each in self._clients()] if "webhooks" in self._live else []

    def _clients(self) -> list[Json]:
        """One for each server."""
        servers = {
            str(dig(each, "service", "port") or each["url"].split("/")[2]): each
            for each in clients_in(self._live)
        }
        return list(servers.values())

    def _shake_hands(self, service: Json, bundle: str) -> None:
        tls = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
        tls.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # as Go does
        name = f"{service['name']}.{service['namespace']}.svc"
        with socket.create_connection(self._addresses[service["port"]], timeouts.REQUEST) as connection:
            tls.wrap_socket(connection, server_hostname=name).close()

    def _probe(self, client: Json) -> Json:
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
        return self._kind.manifest(name, webhooks=[webhook])


def _unreached(plane: ControlPlane, probe: Json) -> str | None:
    name = probe["metadata"]["name"]
    try:
        plane.api.create(CLUSTER_ROLE.manifest(name, {"labels": {_PROBE: name}}), dryRun="All")
    except Refused as refusal:
        return None if "x509" in refusal.message else refusal.message
    return "it was not called"
