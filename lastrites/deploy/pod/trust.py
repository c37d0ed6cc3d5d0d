"""The files and variables by which a container's TLS libraries trust the run's CA."""

from functools import lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

_BUNDLE, _JAVA_STORE = Path("/etc/ssl/certs/ca-certificates.crt"), Path("/etc/lastrites-ca.p12")
_JAVA_PASSWORD = "changeit"  # that of every JDK's own store

# botocore heeds the variable of requests. With its own, AWS_CA_BUNDLE, the Go SDK refuses a custom client.
VARIABLES = dict.fromkeys(
    (
        *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HTTPLIB2_CA_CERTS"),
        *("NODE_EXTRA_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
    ),
    str(_BUNDLE),
) | {
    # Not JAVA_TOOL_OPTIONS, which images and charts use themselves.
    "_JAVA_OPTIONS": f"-Djavax.net.ssl.trustStore={_JAVA_STORE} "
    f"-Djavax.net.ssl.trustStorePassword={_JAVA_PASSWORD}"
}


@lru_cache(maxsize=4)
def files(authority: bytes) -> dict[Path, bytes]:
    entry = pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(authority), b"lastrites")
    store = pkcs12.serialize_java_truststore([entry], BestAvailableEncryption(_JAVA_PASSWORD.encode()))
    return {_BUNDLE: authority, _JAVA_STORE: store}
