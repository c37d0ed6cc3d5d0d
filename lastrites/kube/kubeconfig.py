"""Asks kubectl which cluster and namespace it would use."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from lastrites.errors import BadInput, LastritesError
from lastrites.host.commands import ask
from lastrites.kube import kubectl
from lastrites.kube.kinds import Json

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Context:
    name: str  # empty inside a Pod
    namespace: str
    server: str
    proxy: str | None = None
    files: str = ""  # for messages
    flags: tuple[str, ...] = ()  # which lead kubectl to it
    asks_for_credentials: bool = False  # of an exec plugin or an OIDC issuer
    service_account: Path | None = None  # inside a Pod, the folder with its token


def find_context(
    kubeconfig: str | None = None, name: str | None = None, chosen_with: str = "--context"
) -> Context:
    listed = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [Path(each).expanduser() for each in listed if each] or [Path.home() / ".kube" / "config"]
    files = ", ".join(str(each) for each in paths if each.exists())
    if kubeconfig and not files:
        raise BadInput(f"cannot read {paths[0]}: there is no such file")
    if not files:
        if not name and (context := _in_cluster()):
            return context
        tried = ", ".join(map(str, paths))
        raise BadInput(f"found no kubeconfig at {tried}. Set KUBECONFIG or give --kubeconfig")
    flags = [f"--kubeconfig={paths[0]}"] if kubeconfig else []
    program = kubectl.program()
    try:
        config = json.loads(ask(program, "config", "view", "--output=json", *flags))
    except LastritesError as error:
        raise BadInput(f"cannot use the kubeconfig {files}: {kubectl.without_secrets(str(error))}") from None

    def named(part: str) -> dict[str, Json]:
        return {each["name"]: each[part] for each in config.get(f"{part}s") or []}

    name, contexts = name or config.get("current-context") or "", named("context")
    if not (chosen := contexts.get(name)):
        problem = f"there is no context {name!r} in {files}" if name else f"{files} sets no current context"
        raise BadInput(f"{problem}. Give one with {chosen_with}: {', '.join(contexts) or 'it has none'}")
    cluster, user = (named(part).get(chosen[part], {}) for part in ("cluster", "user"))
    if not cluster.get("server"):  # kubectl would try localhost:8080
        raise BadInput(f"cannot use the kubeconfig {files}: the context {name!r} leads to no server")
    return Context(
        name,
        chosen.get("namespace") or "default",
        cluster["server"].rstrip("/"),
        cluster.get("proxy-url"),
        files,
        (*flags, f"--context={name}"),
        asks_for_credentials="exec" in user or "auth-provider" in user,
    )


def _in_cluster() -> Context | None:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    token, own = SERVICE_ACCOUNT_FOLDER / "token", SERVICE_ACCOUNT_FOLDER / "namespace"
    if not (host and port and token.exists()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace = os.environ.get("POD_NAMESPACE") or (own.exists() and own.read_text().strip()) or "default"
    return Context("", namespace, server, service_account=SERVICE_ACCOUNT_FOLDER)
