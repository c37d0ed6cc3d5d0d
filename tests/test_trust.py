"""A webhook's certificate is judged as the API server would judge it."""

import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lastrites.host.trust import verify_server

HOST = "hooks.shop.svc"


def issue(subject, issuer=None, days=1):
    def named(text):
        return x509.Name.from_rfc4514_string(f"CN={text}")

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, signer = (issuer[0].subject, issuer[1]) if issuer else (named(subject), key)
    draft = x509.CertificateBuilder(
        name, named(subject), key.public_key(), 1, now - timedelta(2), now + timedelta(days)
    )
    draft = draft.add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
    return draft.sign(signer, hashes.SHA256()), key


def server(tmp_path, certificate, key):
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "tls.pem").write_bytes(certificate.public_bytes(Encoding.PEM) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "tls.pem")

    def serve(connection):
        with connection, suppress(OSError), tls.wrap_socket(connection, server_side=True) as secured:
            secured.recv(1)

    def connect():
        ours, theirs = socket.socketpair()
        threading.Thread(target=serve, args=[theirs], daemon=True).start()
        return ours

    return connect


@pytest.mark.parametrize("authoritys_name", ["authority", HOST])
def test_issuer_name_and_dates_count_even_if_the_authority_has_the_servers_name(tmp_path, authoritys_name):
    authority, stale = issue(authoritys_name), issue(authoritys_name)
    bundle, connect = authority[0].public_bytes(Encoding.PEM), server(tmp_path, *issue(HOST, authority))

    verify_server(connect, HOST, bundle)
    with pytest.raises(ssl.SSLCertVerificationError):
        verify_server(connect, HOST, stale[0].public_bytes(Encoding.PEM))
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        verify_server(connect, "other.shop.svc", bundle)
    with pytest.raises(ssl.SSLCertVerificationError, match="expired"):
        verify_server(server(tmp_path, *issue(HOST, authority, days=-1)), HOST, bundle)
