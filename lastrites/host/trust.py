"""Whether a Go client, such as the API server, would trust a server."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from lastrites import timeouts

_SELF_SIGNED = 18  # as OpenSSL also calls a certificate that merely has its issuer's name


def verify_server(connect: Callable[[], socket.socket], name: str, bundle: bytes) -> None:
    """Raise OSError or ValueError, with the reason."""

    def certificate(tls: ssl.SSLContext) -> x509.Certificate:
        with connect() as connection:
            connection.settimeout(timeouts.REQUEST)
            with tls.wrap_socket(connection, server_hostname=name) as secured:
                return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"")

    tls = ssl.create_default_context(cadata=bundle.decode())
    tls.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        certificate(tls)
    except ssl.SSLCertVerificationError as error:
        if error.verify_code != _SELF_SIGNED:
            raise
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        served = certificate(tls)
        for authority in x509.load_pem_x509_certificates(bundle):
            with suppress(InvalidSignature, ValueError):
                return served.verify_directly_issued_by(authority)
        raise
