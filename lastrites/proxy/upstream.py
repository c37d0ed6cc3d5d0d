"""The proxy's own connection to the API server."""

import asyncio
from urllib.parse import urlsplit

import aiohttp
import aiohttp_socks
from aiohttp import web
from yarl import URL

from lastrites.kube.connection import Connection

# Compression is dropped too, so that the bodies of refusals can be read.
_NOT_FORWARDED = frozenset(
    ("accept-encoding", "authorization", "connection", "content-length", "host", "transfer-encoding")
)
_SOCKS_FAILURES = (
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)


class Upstream:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._session: aiohttp.ClientSession | None = None

    async def forward(self, incoming: web.BaseRequest, body: bytes, user: str) -> aiohttp.ClientResponse:
        """Send the request with the cluster's credentials: as `user`, or without one as their owner."""
        connection = self._connection
        self._session = self._session or _session(connection)
        # Renewing a token can take seconds, in which other requests and the watches must go on.
        own = await asyncio.to_thread(connection.headers) if connection.may_block else connection.headers()
        if user or "Impersonate-User" in incoming.headers:  # one identity cannot be put on top of another
            for name, _ in connection.impersonation:
                own.discard(name)
            if "Impersonate-User" not in incoming.headers:
                own["Impersonate-User"] = user
        try:
            return await self._session.request(
                incoming.method,
                URL(connection.server + incoming.raw_path, encoded=True),
                data=body or None,
                headers=[*passed_on(incoming), *own.items()],
                server_hostname=connection.server_name,
                allow_redirects=False,
            )
        except (
            aiohttp.ClientHttpProxyError
        ) as error:  # its own words have the proxy's URL, and so its password
            raise aiohttp.ClientError(f"its proxy-url answered {error.status}") from None
        except _SOCKS_FAILURES as error:
            raise aiohttp.ClientError(f"its proxy-url failed: {error}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _session(connection: Connection) -> aiohttp.ClientSession:
    tls, proxy = connection.tls, connection.proxy
    connector: aiohttp.TCPConnector
    if proxy and urlsplit(proxy).scheme == "socks5":
        connector, proxy = aiohttp_socks.ProxyConnector.from_url(proxy, rdns=True, ssl=tls, limit=0), None
        if name := connection.server_name:  # which that connector does not pass on
            wrap = tls.wrap_bio
            vars(tls)["wrap_bio"] = lambda *pipes, **more: wrap(*pipes, **more | {"server_hostname": name})
    else:
        connector = aiohttp.TCPConnector(ssl=tls, limit=0)
    return aiohttp.ClientSession(
        connector=connector,
        proxy=proxy,
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
    )


def passed_on(message: web.BaseRequest | aiohttp.ClientResponse) -> list[tuple[str, str]]:
    return [(name, value) for name, value in message.headers.items() if name.lower() not in _NOT_FORWARDED]
