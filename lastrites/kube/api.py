"""Requests to an API server."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import urllib3

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.kube.connection import Connection
from lastrites.kube.kinds import Json, Kind, group_path

OnWrite = Callable[[str, str, int, bytes, bytes], None]  # method, URL, status, request, response

MERGE_PATCH = "application/merge-patch+json"
_PAGE = 500


class Unreachable(LastritesError):
    """The API server did not answer."""


class Refused(LastritesError):
    """The API server answered with an error."""

    def __init__(self, request: str, code: int, message: str) -> None:
        super().__init__(f"the API server refused {request} ({code}): {message}")
        self.code, self.message = code, message


@contextmanager
def tolerating(*codes: int) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.code not in codes:
            raise


class Api:
    def __init__(self, connection: Connection, agent: str = "lastrites") -> None:
        self.connection = connection
        self._agent = agent
        self._on_write: OnWrite | None = None
        self._recover: Callable[[], bool] = lambda: False
        self._kinds: dict[str, list[Kind]] = {}
        secure: dict[str, Any] = {"ssl_context": connection.tls, "server_hostname": connection.server_name}
        self._pool = urllib3.PoolManager(
            maxsize=32, retries=False, cert_reqs=connection.tls.verify_mode, **secure
        )

    def acting_as(self, agent: str, on_write: OnWrite, recover: Callable[[], bool] = lambda: False) -> "Api":
        """The same connections under another name, with each write reported.

        After an internal error, `recover` may mend its cause and say so, and the request is then repeated.
        """
        twin = copy.copy(self)
        twin._agent, twin._on_write, twin._recover = agent, on_write, recover
        return twin

    def close(self) -> None:
        self._pool.clear()

    def is_ready(self, apart_from: Sequence[str] = ()) -> bool:
        try:
            self.send("GET", "/readyz?" + urlencode({"exclude": apart_from}, doseq=True))
        except (Refused, Unreachable):
            return False
        return True

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        with tolerating(404):
            return self.request("GET", kind.path(namespace, name))
        return None

    def items(self, kind: Kind, namespace: str = "", **query: str) -> list[Json]:
        return self.snapshot(kind, namespace, **query)[0]

    def snapshot(self, kind: Kind, namespace: str = "", **query: str) -> tuple[list[Json], str]:
        """Every object, and the resourceVersion from which a watch carries on."""
        items: list[Json] = []
        query["limit"] = str(_PAGE)
        while True:
            page = self.request("GET", kind.path(namespace), query=query)
            items += (
                {"apiVersion": kind.api_version, "kind": kind.name, **each} for each in page["items"] or []
            )
            if not page["metadata"].get("continue"):
                return items, page["metadata"].get("resourceVersion", "")
            query["continue"] = page["metadata"]["continue"]

    def create(self, manifest: Json, **query: str) -> Json:
        path = self.kind_of(manifest).path(manifest["metadata"].get("namespace", ""))
        return self.request("POST", path, manifest, query=query)

    def update(self, manifest: Json, subresource: str = "") -> Json:
        meta = manifest["metadata"]
        path = self.kind_of(manifest).path(meta.get("namespace", ""), meta["name"], subresource)
        return self.request("PUT", path, manifest)

    def patch(self, kind: Kind, name: str, change: Json, namespace: str = "", subresource: str = "") -> Json:
        path = kind.path(namespace, name, subresource)
        return self.request("PATCH", path, change, headers={"Content-Type": MERGE_PATCH})

    def delete(self, kind: Kind, name: str, namespace: str = "", **options: Any) -> Json:
        return self.request("DELETE", kind.path(namespace, name), options)

    def kind_of(self, manifest: Json) -> Kind:
        return self.find_kind(manifest["apiVersion"], manifest["kind"])

    def find_kind(self, api_version: str, name_or_plural: str) -> Kind:
        for refresh in (False, True):
            if refresh:
                with tolerating(404):
                    self._kinds[api_version] = [
                        Kind(api_version, each["kind"], each["name"], each["namespaced"])
                        for each in self.request("GET", group_path(api_version))["resources"]
                        if "/" not in each["name"]
                    ]
            for kind in self._kinds.get(api_version, []):
                if name_or_plural in (kind.name, kind.plural):
                    return kind
        raise Refused(
            f"a look-up of {name_or_plural}", 404, f"it serves no {name_or_plural} in {api_version}"
        )

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Json:
        answer: Json = json.loads(self.send(method, path, body, query=query, headers=headers).data)
        return answer

    def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        url = f"{path}?{urlencode(query)}" if query else path
        sent = b"" if body is None else json.dumps(body).encode()
        patience = timeouts.scaled(timeouts.REQUEST)
        usual = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self._agent}
        try:
            response = self._pool.request(
                method,
                self.connection.server + url,
                body=sent or None,
                headers={**usual, **self.connection.headers(), **(headers or {})},
                timeout=urllib3.Timeout(connect=patience, read=None if stream else patience),
                # Only "come back later" is repeated: a new kind's cache answers so while it fills.
                retries=_WhenAskedTo(total=None, connect=0, read=0, other=0, status=5, raise_on_status=False),
                redirect=False,
                preload_content=not stream,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            raise Unreachable(
                f"the API server at {self.connection.server} did not answer: {cause}"
            ) from error
        if method != "GET" and self._on_write:
            self._on_write(method, url, response.status, sent, response.data)
        if response.status == 500 and self._recover():
            return self.send(method, path, body, query=query, headers=headers, stream=stream)
        if response.status >= 300:
            raise Refused(f"{method} {path}", response.status, _message(response.data))
        return response


class _WhenAskedTo(urllib3.Retry):
    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code == 429

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        return 0.05 * 3.0 ** len(self.history)  # the server always says 1 s, and is usually ready far sooner


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace").strip()[:500]
