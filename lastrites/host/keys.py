"""This run's certificates and tokens."""

import base64
import secrets
import ssl
from pathlib import Path

import trustme

from lastrites.host.files import write_private

# The prefix lets redaction find a token in any text.
TOKEN_PREFIX = "lastrites-token-"
# How a Pod can name the API server. The address is on its own loopback.
API_ADDRESS = "127.96.0.1"
API_NAMES = (
    "kubernetes.default.svc.cluster.local",
    "kubernetes.default.svc",
    "kubernetes.default",
    "kubernetes",
)


def new_token() -> str:
    return TOKEN_PREFIX + secrets.token_hex(16)


class Authority:
    def __init__(self) -> None:
        self._ca = trustme.CA(organization_name="lastrites")
        self.pem = self._ca.cert_pem.bytes()
        self.bundle = base64.b64encode(self.pem).decode()

    def certify(self, *names: str) -> tuple[bytes, bytes]:
        """A certificate for a server or a client with these names, and its key."""
        leaf = self._ca.issue_cert(*names, common_name=names[0][:64])
        return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()

    def issue(self, folder: Path, *hosts: str) -> tuple[Path, Path]:
        """Write ca.crt, and tls.crt and tls.key for a server on loopback and these hosts."""
        certificate, key = self.certify("localhost", "127.0.0.1", *hosts)
        write_private(folder / "ca.crt", self.pem)
        return write_private(folder / "tls.crt", certificate), write_private(folder / "tls.key", key)

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert("127.0.0.1", "localhost", API_ADDRESS, *API_NAMES).configure_cert(context)
        return context
