"""Whether a Go client, such as the API server, would trust a server."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import Encoding

from lastrites import timeouts

_SELF_SIGNED = 18  # as OpenSSL also calls a certificate that merely has its issuer's name


def verify_server(connect: Callable[[], socket.socket], name: str, bundle: bytes) -> None:
    """Raise OSError or ValueError, with the reason."""

    def certificate(*, trusting: bytes | None) -> x509.Certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if trusting is None:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        else:
            tls.load_verify_locations(cadata=trusting.decode())
            tls.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        with connect() as connection:
            connection.settimeout(timeouts.REQUEST)
            with tls.wrap_socket(connection, server_hostname=name) as secured:
                return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"")

    try:
        certificate(trusting=bundle)
    except ssl.SSLCertVerificationError as error:
        if error.verify_code != _SELF_SIGNED or not _is_issued(served := certificate(trusting=None), bundle):
            raise
        certificate(
            trusting=served.public_bytes(Encoding.PEM)
        )  # which leaves its name and its dates to check


def _is_issued(certificate: x509.Certificate, bundle: bytes) -> bool:
    for authority in x509.load_pem_x509_certificates(bundle):
        with suppress(InvalidSignature, ValueError):
            certificate.verify_directly_issued_by(authority)
            return True
    return False
