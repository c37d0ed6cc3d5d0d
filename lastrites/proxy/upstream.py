"""The proxy's own connection to the API server."""

import aiohttp
from aiohttp import web
from yarl import URL

from lastrites.kube.connection import Connection
from lastrites.kube.kubectl import is_own_answer, without_secrets

# Compression is dropped too, so that the bodies of refusals can be read.
_NOT_FORWARDED = frozenset(
    ("accept-encoding", "authorization", "connection", "content-length", "host", "transfer-encoding")
)


class Upstream:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._session: aiohttp.ClientSession | None = None

    async def forward(self, incoming: web.BaseRequest, body: bytes, user: str) -> aiohttp.ClientResponse:
        """Send the request with the cluster's credentials: as `user`, or without one as their owner."""
        connection = self._connection
        self._session = self._session or _session(connection)
        headers = passed_on(incoming)
        if not incoming.headers.get("Impersonate-User"):  # one identity cannot be put on top of another
            headers = [each for each in headers if not each[0].lower().startswith("impersonate-")]
            connection = connection.impersonating(user)
        reply = await self._session.request(
            incoming.method,
            URL(connection.url + incoming.raw_path, encoded=True),
            data=body or None,
            headers=[*headers, *connection.headers],
            allow_redirects=False,
        )
        if connection.kubectl and is_own_answer(reply.status, reply.headers):
            raise aiohttp.ClientError(without_secrets(await reply.text()))
        return reply

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _session(connection: Connection) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.UnixConnector(str(connection.kubectl.path), limit=0)
        if connection.kubectl
        else aiohttp.TCPConnector(ssl=connection.tls or True, limit=0),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
    )


def passed_on(message: web.BaseRequest | aiohttp.ClientResponse) -> list[tuple[str, str]]:
    return [(name, value) for name, value in message.headers.items() if name.lower() not in _NOT_FORWARDED]
