"""Requests to an API server."""

import copy
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

import urllib3
from urllib3.connection import HTTPConnection

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.kube.connection import Connection
from lastrites.kube.kinds import Json, Kind, group_path
from lastrites.kube.kubectl import is_own_answer, open_socket, without_secrets

OnWrite = Callable[[str, str, int, bytes, bytes], None]  # method, URL, status, request, response

MERGE_PATCH = "application/merge-patch+json"
_PAGE = 500
_NEVER_ESCAPED = re.compile(r"[\w.:-]+", re.ASCII)  # by JSON
_MOST_RETRIES, _LONGEST_PAUSE = 5, 60.0
# What an API server says while a cache fills or it starts. It asks for seconds, and needs far less.
_WARMING_UP = (b"storage is (re)initializing", b"before all known HTTP paths have been installed")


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
        self._pool = _pool(connection)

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
        return self.snapshot(kind, namespace, whole=True, **query)[0]

    def snapshot(
        self, kind: Kind, namespace: str = "", *, whole: bool = True, **query: str
    ) -> tuple[list[Json], str]:
        """Every object or its metadata, and the resourceVersion from which a watch carries on."""
        pages = list(self._pages(kind, namespace, query, _accepting(whole=whole)))
        head = {"apiVersion": kind.api_version, "kind": kind.name}
        items = [head | each for page in pages for each in page.get("items") or []]
        return items, pages[-1]["metadata"].get("resourceVersion", "")

    def stream(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        whole: bool = False,
        containing: Sequence[str] = (),
        **query: str,
    ) -> Iterator[Json]:
        """Every object, with one page in memory at a time, and only its metadata unless `whole`.

        A page that has none of the words in `containing` is passed over unparsed.
        """
        # Asked for by us, it passes kubectl as it is, which costs far less than to pass it unpacked.
        headers = {"Accept-Encoding": "gzip"} | _accepting(whole=whole)
        for page in self._pages(kind, namespace, query, headers, containing):
            yield from page.get("items") or []

    def _pages(
        self,
        kind: Kind,
        namespace: str,
        query: dict[str, str],
        headers: Mapping[str, str] | None = None,
        containing: Sequence[str] = (),
    ) -> Iterator[Json]:
        query = query | {"limit": str(_PAGE)}
        is_searchable = containing and all(map(_NEVER_ESCAPED.fullmatch, containing))
        while True:
            data = self.send("GET", kind.path(namespace), query=query, headers=headers).data
            if is_searchable and b"[" in data and not any(each.encode() in data for each in containing):
                data = data[: data.index(b"[") + 1] + data[data.rindex(b"]") :]  # the items are its one array
            page = json.loads(data)
            yield page
            query["continue"] = page.get("metadata", {}).get("continue")
            if not query["continue"]:
                return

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

    def serves(self, manifest: Json) -> bool:
        with tolerating(404):
            return bool(self.kind_of(manifest))
        return False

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
        for attempt in range(_MOST_RETRIES + 1):
            response = self._send_once(method, url, sent, headers or {}, stream)
            pause = self._pause_asked_for(response, attempt)
            if pause is None or attempt == _MOST_RETRIES or pause > timeouts.scaled(_LONGEST_PAUSE):
                break
            time.sleep(pause)
        if method != "GET" and self._on_write:
            self._on_write(method, url, response.status, sent, response.data)
        if response.status == 500 and self._recover():
            return self.send(method, path, body, query=query, headers=headers, stream=stream)
        if response.status >= 300:
            raise Refused(f"{method} {path}", response.status, _message(response.data))
        return response

    def _send_once(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], stream: bool
    ) -> urllib3.BaseHTTPResponse:
        patience = timeouts.scaled(timeouts.REQUEST)
        usual = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self._agent}
        every = urllib3.HTTPHeaderDict([*self.connection.headers, *{**usual, **headers}.items()])
        try:
            response = self._pool.request(
                method,
                self.connection.url + url,
                body=body or None,
                headers=every,
                timeout=urllib3.Timeout(connect=patience, read=None if stream else patience),
                redirect=False,
                preload_content=not stream,
            )
            if not (self.connection.kubectl and is_own_answer(response.status, response.headers)):
                return response
            cause: object = without_secrets(response.data.decode(errors="replace"))
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
        route = " by way of its proxy-url" if self.connection.proxy else ""
        raise Unreachable(f"the API server at {self.connection.server} did not answer{route}: {cause}")

    def _pause_asked_for(self, response: urllib3.BaseHTTPResponse, attempt: int) -> float | None:
        """Only "come back later" is repeated."""
        asked = response.headers.get("Retry-After")
        if response.status != 429 and not (response.status == 503 and asked):
            return None
        is_local = urlsplit(self.connection.server).hostname == "127.0.0.1"
        if asked and not (is_local and any(each in response.data for each in _WARMING_UP)):
            with suppress(urllib3.exceptions.InvalidHeader):
                return urllib3.Retry().parse_retry_after(asked)
        return 0.15 * 3.0**attempt


def _pool(connection: Connection) -> urllib3.PoolManager:
    pool = urllib3.PoolManager(maxsize=32, retries=False, ssl_context=connection.tls)
    if connection.kubectl:
        path = connection.kubectl.path

        class ToKubectl(HTTPConnection):
            def connect(self) -> None:
                self.sock = open_socket(path, timeouts.scaled(timeouts.REQUEST))

        class Pool(urllib3.HTTPConnectionPool):
            ConnectionCls = ToKubectl

        pool.pool_classes_by_scheme = {"http": Pool}
    return pool


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace").strip()[:500]


def _accepting(*, whole: bool) -> dict[str, str]:
    only_metadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
    return {} if whole else {"Accept": only_metadata}
