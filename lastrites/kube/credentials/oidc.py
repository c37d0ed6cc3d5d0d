"""A kubeconfig's `oidc` auth provider.

A refresh token may work only once, so its successor is saved in the kubeconfig, as kubectl saves it.
"""

import base64
import json
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import yaml

from lastrites import timeouts
from lastrites.errors import BadInput
from lastrites.kube.credentials.renewal import Token
from lastrites.kube.kinds import Json
from lastrites.kube.kubeconfig import Entry, entries, read

_MARGIN_SECONDS = 10


def id_token(user: Entry) -> Token:
    if token := _unexpired(_settings(user)):
        return token
    with _locked(user.file):
        settings = _settings(user)  # another process may have refreshed it meanwhile
        if token := _unexpired(settings):
            return token
        answer = _refresh(user, settings)
        fresh = {name: answer.get(name.replace("-", "_")) for name in ("id-token", "refresh-token")}
        _save(user, {name: value for name, value in fresh.items() if value})
    if not fresh["id-token"]:
        raise BadInput(f"cannot sign in with {user.file}: the OIDC issuer gave no ID token")
    return Token(fresh["id-token"], _expiry(fresh["id-token"]))


def _settings(user: Entry) -> Json:
    current = entries({user.file: read(user.file)}, "user").get(user.name, user)
    return dict(current.fields["auth-provider"]["config"])


def _unexpired(settings: Json) -> Token | None:
    token = Token(settings.get("id-token"), _expiry(settings.get("id-token") or ""))
    return token if token.expires > time.time() + _MARGIN_SECONDS else None


def _expiry(token: str) -> float:
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return 0


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Take kubectl's lock, and make sure that the file can be saved before anything is spent."""
    lock = file.with_name(f"{file.name}.lock")

    def taken() -> bool:
        try:
            file.open("r+").close()
            lock.touch(exist_ok=False)
        except FileExistsError:
            return False
        except OSError as error:
            raise BadInput(
                f"the OIDC token in {file} has expired, and no new one can be saved there: {error.strerror}"
            ) from None
        return True

    timeouts.poll(
        taken, timeouts.REQUEST, lambda: f"{lock} is still there. Remove it if no kubectl is running"
    )
    try:
        yield
    finally:
        lock.unlink()


def _refresh(user: Entry, settings: Json) -> Json:
    failure = f"cannot sign in with {user.file}: its OIDC token has expired"
    if not settings.get("refresh-token"):
        raise BadInput(f"{failure}, and it has no refresh token. Sign in again")
    file, data = settings.get("idp-certificate-authority"), settings.get("idp-certificate-authority-data")
    tls = ssl.create_default_context(
        cafile=user.path(file) if file else None, cadata=base64.b64decode(data).decode() if data else None
    )
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def ask(request: Request) -> Json:
        with urlopen(request, timeout=timeouts.scaled(timeouts.REQUEST), context=tls) as response:
            return dict(json.load(response))

    client, secret = str(settings["client-id"]), str(settings.get("client-secret") or "")
    form = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"], "client_id": client}
    basic = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    headers = {"Authorization": f"Basic {basic}"} if secret else {}
    try:
        issuer = ask(Request(f"{settings['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"))
        methods = issuer.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if secret and "client_secret_basic" not in methods:
            form, headers = form | {"client_secret": secret}, {}
        return ask(Request(issuer["token_endpoint"], urlencode(form).encode(), headers))
    except HTTPError as error:
        raise BadInput(f"{failure}, and the issuer refused a new one ({error.code}). Sign in again") from None
    except (OSError, ValueError, KeyError) as error:
        raise BadInput(f"{failure}, and the issuer could not be asked for a new one: {error}") from None


def _save(user: Entry, changes: dict[str, str]) -> None:
    """Change YAML's nodes, so that every other value keeps its spelling."""

    def child(mapping: yaml.Node, key: str) -> yaml.Node:
        found: yaml.Node = next(value for name, value in mapping.value if name.value == key)
        return found

    def text(value: str) -> yaml.Node:
        return yaml.ScalarNode("tag:yaml.org,2002:str", value, style='"')

    documents = list(yaml.compose_all(user.file.read_bytes(), yaml.SafeLoader))
    entry = next(
        each for each in child(documents[0], "users").value if child(each, "name").value == user.name
    )
    config = child(child(child(entry, "user"), "auth-provider"), "config")
    config.value = [pair for pair in config.value if pair[0].value not in changes]
    config.value += [(text(name), text(value)) for name, value in changes.items()]
    content = yaml.serialize_all(documents, width=2**30, allow_unicode=True, encoding="utf-8")
    with user.file.open("r+b") as file:  # in place, so that links, owner and mode stay
        file.write(content)
        file.truncate()
        os.fsync(file)
