"""Who a request is from. The proxy signs in as an administrator, so it must ask what the API server would."""

import asyncio
import base64
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from aiohttp import web

from lastrites.host.keys import new_token
from lastrites.kube.api import Api
from lastrites.kube.kinds import Json, dig

_ACCOUNT = re.compile(r"system:serviceaccount:([^:]+):([^:]+)")
_TOKEN_IN_PROTOCOL = re.compile(r"base64url\.bearer\.authorization\.k8s\.io\.([\w-]+)")
_AUTHENTICATION, _AUTHORIZATION = "authentication.k8s.io", "authorization.k8s.io"
_REVIEW_LASTS_SECONDS = 1.0  # the API server itself remembers a good token for 10 s


class Caller(NamedTuple):
    actor: str  # the name under which its writes are recorded
    user: str = ""  # whose permissions it has; with none, an administrator's


class Denied(Exception):
    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code, self.reason = code, reason


def service_account_user(namespace: str, name: str) -> str:
    return f"system:serviceaccount:{namespace}:{name}"


class Callers:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._by_token: dict[str, Caller] = {}
        self._own_tokens: dict[Caller, str] = {}  # the others are the API server's, which can revoke them
        self._good_until: dict[str, float] = {}
        self._reviewing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def admit(self, caller: Caller, token: str | None = None) -> str:
        """The token by which the proxy knows this caller: one that the API server issued, or its own."""
        token = token or self._own_tokens.setdefault(caller, new_token())
        self._by_token[token] = caller
        return token

    async def identify(self, incoming: web.BaseRequest) -> Caller:
        """Raises Denied."""
        token = _token(incoming)
        if not (caller := self._by_token.get(token)):
            raise Denied(401, "Unauthorized", "the proxy needs this run's credentials")
        async with self._reviewing[token]:  # a program that starts asks for dozens of things at once
            if token != self._own_tokens.get(caller) and self._good_until.get(token, 0) < time.monotonic():
                await asyncio.to_thread(self._review, token)
        if roles := list(_impersonated(incoming)):
            if not incoming.headers.get("Impersonate-User"):
                raise Denied(400, "BadRequest", "impersonation was requested without impersonating a user")
            await asyncio.to_thread(self._authorize, caller.user, roles)
        return caller

    def _review(self, token: str) -> None:
        path = f"/apis/{_AUTHENTICATION}/v1/tokenreviews"
        if not dig(self._api.request("POST", path, {"spec": {"token": token}}), "status", "authenticated"):
            raise Denied(401, "Unauthorized", "Unauthorized")
        self._good_until[token] = time.monotonic() + _REVIEW_LASTS_SECONDS

    def _authorize(self, user: str, roles: list[Json]) -> None:
        path = f"/apis/{_AUTHORIZATION}/v1/{'' if user else 'self'}subjectaccessreviews"
        asker = {"user": user, "groups": _groups_of(user)} if user else {}
        for role in roles:
            spec = asker | {"resourceAttributes": role | {"verb": "impersonate"}}
            if not dig(self._api.request("POST", path, {"spec": spec}), "status", "allowed"):
                what, who = role["resource"], user or "administrator"
                message = f'{what} "{role["name"]}" is forbidden: User "{who}" cannot impersonate "{what}"'
                raise Denied(403, "Forbidden", message)


def _token(incoming: web.BaseRequest) -> str:
    match incoming.headers.get("Authorization", "").split():
        case [scheme, token, *_] if scheme.lower() == "bearer":
            return token
    protocols = ",".join(incoming.headers.getall("Sec-WebSocket-Protocol", []))
    if found := _TOKEN_IN_PROTOCOL.search(protocols):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(found[1] + "==").decode()
    return ""


def _impersonated(incoming: web.BaseRequest) -> Iterator[Json]:
    """Each thing for which the API server would ask for the verb `impersonate`."""
    for header, name in incoming.headers.items():
        match header.lower().split("-", 2):
            case ["impersonate", "user"] if not name:
                pass  # the same as no header
            case ["impersonate", "user"] if account := _ACCOUNT.fullmatch(name):
                yield {"resource": "serviceaccounts", "namespace": account[1], "name": account[2]}
            case ["impersonate", "user" | "group" as what]:
                yield {"resource": f"{what}s", "name": name}
            case ["impersonate", "uid"]:
                yield {"group": _AUTHENTICATION, "resource": "uids", "name": name}
            case ["impersonate", "extra", key]:
                extra = {"resource": "userextras", "subresource": unquote(key), "name": name}
                yield {"group": _AUTHENTICATION, **extra}


def _groups_of(user: str) -> list[str]:
    account = _ACCOUNT.fullmatch(user)
    of_accounts = ["system:serviceaccounts", f"system:serviceaccounts:{account[1]}"] if account else []
    return [*of_accounts, "system:authenticated"]
