"""Where an API server is and how to sign in to it."""

import base64
import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lastrites.errors import BadInput
from lastrites.host.files import write_private


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext
    authorization: Callable[[], str | None]  # asked each time, because exec credentials expire
    server_name: str | None = None

    def headers(self) -> dict[str, str]:
        value = self.authorization()
        return {"Authorization": value} if value else {}


def load_kubeconfig(path: Path | str, context: str | None = None, scratch: Path | None = None) -> Connection:
    """Read token, certificate or exec credentials. Inline keys are unpacked into `scratch`."""
    from kubernetes import client, config  # slow to import, so only when needed

    settings: Any = client.Configuration()
    try:
        load: Any = config.load_kube_config
        load(str(path), context, settings, persist_config=False, temp_file_path=scratch and str(scratch))
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # kubectl accepts cluster CAs that Python 3.13 would not
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
    except Exception as error:  # the loader lets YAML, key and type errors through as they are
        # A YAML error quotes the line, and the line may be a token.
        mark = getattr(error, "problem_mark", None)
        cause = f"it is not valid YAML at line {mark.line + 1}" if mark else error
        raise BadInput(f"cannot use the kubeconfig {path}: {cause}") from error

    def authorization() -> str | None:
        value = settings.auth_settings().get("BearerToken", {}).get("value")
        return str(value) if value else None

    return Connection(settings.host.rstrip("/"), tls, authorization, settings.tls_server_name)


def kubeconfig_text(server: str, ca_bundle: str, token: str) -> str:
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "lastrites", "cluster": {"server": server, "certificate-authority-data": ca_bundle}}
            ],
            "users": [{"name": "lastrites", "user": {"token": token}}],
            "contexts": [{"name": "lastrites", "context": {"cluster": "lastrites", "user": "lastrites"}}],
            "current-context": "lastrites",
        }
    )


def load_own_kubeconfig(path: Path | str) -> Connection:
    """Read what `kubeconfig_text` wrote. It spares a process that is often restarted the slow import."""
    content = json.loads(Path(path).read_text())
    cluster, user = content["clusters"][0]["cluster"], content["users"][0]["user"]
    return token_connection(cluster["server"], cluster["certificate-authority-data"], user["token"])


def token_connection(server: str, ca_bundle: str, token: str) -> Connection:
    tls = ssl.create_default_context(cadata=base64.b64decode(ca_bundle).decode())
    return Connection(server, tls, lambda: f"Bearer {token}")


def write_kubeconfig(path: Path, server: str, ca_bundle: str, token: str) -> Path:
    return write_private(path, kubeconfig_text(server, ca_bundle, token))
