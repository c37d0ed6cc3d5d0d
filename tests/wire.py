"""Requests to the proxy exactly as they are written, which no client library would allow."""

import json

import urllib3

PROTOBUF = "application/vnd.kubernetes.protobuf"
MERGE, JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
APPLY = "application/apply-patch+yaml"


def protobuf(kind, encoded, api_version="v1"):
    """For objects of less than 128 bytes."""

    def field(number, value):
        return bytes([number << 3 | 2, len(value)]) + value

    return b"k8s\x00" + field(1, field(1, api_version.encode()) + field(2, kind.encode())) + field(2, encoded)


class Client:
    def __init__(self, proxy, token=None):
        connection = proxy.connection("subject")
        self.url, self.tls = connection.server, connection.tls
        self.token = token or dict(connection.headers)["Authorization"].split()[1]

    def ask(self, method, url, body=None, content_type=None, **headers):
        """The status code, and the answer if it is JSON. A header's `-` is written `_`."""
        usual = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type or "application/json"}
        with urllib3.PoolManager(ssl_context=self.tls, retries=False) as pool:
            answer = pool.request(
                method,
                self.url + url,
                body=body if isinstance(body, bytes | None) else json.dumps(body),
                headers=usual | {name.replace("_", "-"): value for name, value in headers.items()},
            )
        return answer.status, json.loads(answer.data) if answer.data.startswith(b"{") else None
