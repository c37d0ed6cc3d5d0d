"""Stands in for cert-manager: each Certificate becomes its Secret, signed by this run's authority."""

import base64
import copy
from collections.abc import Iterable, Iterator

from lastrites.deploy.services import clients_in
from lastrites.host.keys import Authority
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import API_SERVICE, SECRET, WEBHOOK_CONFIGURATIONS, Json, dig, name_and_namespace
from lastrites.kube.watch import Watch

_GROUP = "cert-manager.io/"


def is_for_cert_manager(manifest: Json) -> bool:
    return bool(manifest["apiVersion"].startswith(_GROUP))


def wants_our_authority(manifest: Json) -> bool:
    return any(
        name.startswith(f"{_GROUP}inject-ca-from") for name in dig(manifest, "metadata", "annotations") or {}
    )


def secrets(manifests: Iterable[Json], authority: Authority) -> Iterator[Json]:
    for each in manifests:
        if is_for_cert_manager(each) and each["kind"] == "Certificate":
            spec = each["spec"]
            # kubebuilder leaves placeholders in the Certificates that its kustomization does not use.
            names = [name for name in spec.get("dnsNames", []) if "_" not in name] + spec.get(
                "ipAddresses", []
            )
            files = dict(zip(("tls.crt", "tls.key"), authority.certify(*names, "localhost"), strict=True))
            data = {
                name: base64.b64encode(pem).decode()
                for name, pem in (files | {"ca.crt": authority.pem}).items()
            }
            metadata = {"namespace": name_and_namespace(each)[1]}
            yield SECRET.manifest(spec["secretName"], metadata, type="kubernetes.io/tls", data=data)


def injectors(api: Api, authority: Authority) -> list[Watch]:
    """For what is registered at run time. They work until they are closed."""

    def inject(change: str, found: Json) -> None:
        if change == "DELETED" or not wants_our_authority(found):
            return
        found = copy.deepcopy(found)
        if lacking := [each for each in clients_in(found) if not each.get("caBundle")]:
            for client in lacking:
                client["caBundle"] = authority.bundle
            with tolerating(404, 409, 422):  # after a conflict, the newer revision comes here too
                api.update(found)

    return [Watch(api, kind, inject) for kind in (*WEBHOOK_CONFIGURATIONS, API_SERVICE)]
