"""The way to an API server: directly with a token, or through the kubectl that signs in to it."""

import base64
import json
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.host.files import write_private
from lastrites.kube.kubeconfig import Context, find_context
from lastrites.kube.kubectl import KubectlProxy


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext | None = None
    headers: tuple[tuple[str, str], ...] = ()
    kubectl: KubectlProxy | None = None
    proxy: str | None = None  # the `proxy-url` by which kubectl reaches the server

    @property
    def url(self) -> str:
        """What goes before a request's path."""
        return "http://localhost" if self.kubectl else self.server

    def impersonating(self, user: str | None, groups: Sequence[str] = ()) -> "Connection":
        """This identity replaces any that the kubeconfig impersonates."""
        identity = [("Impersonate-User", user or ""), *(("Impersonate-Group", each) for each in groups)]
        return replace(self, headers=(*self.headers, *identity)) if user else self


def load_kubeconfig(path: Path | str, context: str | None = None, scratch: Path | None = None) -> Connection:
    """One that lastrites wrote needs no kubectl."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        content = json.loads(Path(path).read_bytes())
        cluster, user = content["clusters"][0]["cluster"], content["users"][0]["user"]
        parts = cluster["server"], cluster["certificate-authority-data"], user["token"]
        if not context and content == json.loads(kubeconfig_text(*parts)):
            return token_connection(*parts)
    return connect(find_context(str(path), context, chosen_with="`kubectl config use-context`"), scratch)


def connect(context: Context, scratch: Path | None = None) -> Connection:
    """`scratch` is a private folder for kubectl's socket."""
    if account := context.service_account:
        ca_bundle = base64.b64encode((account / "ca.crt").read_bytes()).decode()
        return token_connection(context.server, ca_bundle, (account / "token").read_text().strip())
    try:
        kubectl = KubectlProxy(context.flags, scratch, asks_for_credentials=context.asks_for_credentials)
    except BadInput as error:
        raise BadInput(f"cannot sign in with {context.files}: {error}") from None
    return Connection(context.server, kubectl=kubectl, proxy=context.proxy)


def token_connection(server: str, ca_bundle: str, token: str) -> Connection:
    tls = ssl.create_default_context(cadata=base64.b64decode(ca_bundle).decode())
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go accepts cluster CAs that Python 3.13 would not
    # urllib3 sets the protocols again for each connection, which garbles another thread's handshake.
    vars(tls)["set_alpn_protocols"] = lambda protocols: None
    return Connection(server, tls, (("Authorization", f"Bearer {token}"),))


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


def write_kubeconfig(path: Path, server: str, ca_bundle: str, token: str) -> Path:
    return write_private(path, kubeconfig_text(server, ca_bundle, token))
