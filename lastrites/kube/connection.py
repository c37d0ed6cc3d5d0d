"""Where an API server is and how to sign in to it."""

import base64
import json
import ssl
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from urllib3 import HTTPHeaderDict

from lastrites.errors import BadInput, LastritesError
from lastrites.host.files import write_private
from lastrites.kube.credentials.exec_plugin import run_plugin
from lastrites.kube.credentials.oidc import id_token
from lastrites.kube.credentials.renewal import Renewing, Token
from lastrites.kube.kinds import Json, dig
from lastrites.kube.kubeconfig import Context, find_context

_TOKEN_FILE_SECONDS = 60  # the kubelet rotates a Pod's


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext
    authorization: Callable[[], str | None]  # asked each time, because credentials expire
    server_name: str | None = None
    proxy: str | None = None
    impersonation: tuple[tuple[str, str], ...] = ()  # headers
    compress: bool = False

    def __post_init__(self) -> None:
        # urllib3 sets the protocols again for each connection, which garbles another thread's handshake.
        vars(self.tls)["set_alpn_protocols"] = lambda protocols: None

    @property
    def may_block(self) -> bool:
        """`headers` may have to wait for a plugin or an issuer."""
        return isinstance(self.authorization, Renewing)

    def headers(self) -> HTTPHeaderDict:
        value = self.authorization()
        return HTTPHeaderDict([*self.impersonation, *([("Authorization", value)] if value else [])])


def load_kubeconfig(path: Path | str, context: str | None = None, scratch: Path | None = None) -> Connection:
    return connect(find_context(str(path), context, chosen_with="`kubectl config use-context`"), scratch)


def connect(context: Context, scratch: Path | None = None) -> Connection:
    """Sign in as kubectl would. Inline keys are unpacked into `scratch`."""
    cluster = context.cluster.fields
    try:
        settings = _library_settings(context, scratch)
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # kubectl accepts cluster CAs that Python 3.13 would not
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        return Connection(
            settings.host.rstrip("/"),
            tls,
            server_name=cluster.get("tls-server-name"),
            proxy=_proxy(cluster),
            impersonation=tuple(_impersonation(context.user.fields)),
            compress=not cluster.get("disable-compression"),
            authorization=_authorization(context, settings, tls),
        )
    except LastritesError:
        raise
    except Exception as error:  # a field of the wrong shape, or a file that is missing
        files = ", ".join(dict.fromkeys(map(str, (context.cluster.file, context.user.file))))
        cause = f"it lacks the field {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"cannot use the kubeconfig {files}: {cause}") from error


def _library_settings(context: Context, scratch: Path | None) -> Any:
    """The client library reads certificates and the credentials that do not expire."""
    from kubernetes import client, config  # slow to import, so only when needed

    user = context.user.with_full_paths
    for renewed in ("exec", "tokenFile", *(["auth-provider"] if _uses_oidc(user) else [])):
        user.pop(renewed, None)
    only = {
        "clusters": [{"name": "only", "cluster": context.cluster.with_full_paths}],
        "users": [{"name": "only", "user": user}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    settings: Any = client.Configuration()
    load: Any = config.load_kube_config_from_dict
    load(only, "only", settings, persist_config=False, temp_file_path=scratch and str(scratch))
    return settings


def _authorization(context: Context, settings: Any, tls: ssl.SSLContext) -> Callable[[], str | None]:
    user = context.user
    if _uses_oidc(user.fields):
        return Renewing(lambda: id_token(user))
    if file := user.fields.get("tokenFile"):
        return Renewing(lambda: _read_token(user.path(file)))
    if user.fields.get("exec") and not settings.api_key:
        return Renewing(lambda: run_plugin(context, tls))
    # Not by its name: releases of the library differ on it, and 36.0.0 disagrees with itself.
    return lambda: next(map(settings.get_api_key_with_prefix, list(settings.api_key)), None)


def _uses_oidc(user: Json) -> bool:
    return bool(dig(user, "auth-provider", "name") == "oidc")


def _read_token(file: Path) -> Token:
    try:
        return Token(file.read_text().strip(), time.time() + _TOKEN_FILE_SECONDS)
    except OSError as error:
        raise BadInput(f"cannot read the token in {file}: {error.strerror}") from None


def _proxy(cluster: Json) -> str | None:
    url: str | None = cluster.get("proxy-url") or None
    if url and not (urlsplit(url).scheme in ("http", "https", "socks5") and urlsplit(url).hostname):
        raise ValueError("`proxy-url` must begin with http://, https:// or socks5:// and name a host")
    return url


def _impersonation(user: Json) -> Iterator[tuple[str, str]]:
    if user.get("as"):
        yield "Impersonate-User", str(user["as"])
    elif any(user.get(name) for name in ("as-uid", "as-groups", "as-user-extra")):
        raise ValueError("`as-uid`, `as-groups` and `as-user-extra` need a user in `as`")
    if user.get("as-uid"):
        yield "Impersonate-Uid", str(user["as-uid"])
    yield from (("Impersonate-Group", str(group)) for group in user.get("as-groups") or [])
    for key, values in (user.get("as-user-extra") or {}).items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", str(value)) for value in values)


def kubeconfig_text(server: str, ca_bundle: str, token: str) -> str:
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "lastrites", "cluster": {"server": server, "certificate-authority-data": ca_bundle}}
            ],
            "users": [{"name": "lastrites", "user": {"token": token}}],
            "contexts": [{"name": "lastrites", "context": {"cluster": "lastrites", "user": "lastrites"}}],
            "current-context": "lastrites",
        }
    )


def load_own_kubeconfig(path: Path | str) -> Connection:
    """Read what `kubeconfig_text` wrote. It spares a process that is often restarted the slow import."""
    content = json.loads(Path(path).read_text())
    cluster, user = content["clusters"][0]["cluster"], content["users"][0]["user"]
    return token_connection(cluster["server"], cluster["certificate-authority-data"], user["token"])


def token_connection(server: str, ca_bundle: str, token: str) -> Connection:
    tls = ssl.create_default_context(cadata=base64.b64decode(ca_bundle).decode())
    return Connection(server, tls, lambda: f"Bearer {token}")


def write_kubeconfig(path: Path, server: str, ca_bundle: str, token: str) -> Path:
    return write_private(path, kubeconfig_text(server, ca_bundle, token))
