"""Finds the cluster and the user that kubectl would use."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from lastrites.errors import BadInput
from lastrites.kube.kinds import Json, dig

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Entry(NamedTuple):
    """A cluster, a user or a context, with the file that defines it."""

    name: str
    fields: Json
    file: Path

    def path(self, relative: Any) -> Path:
        return self.file.absolute().parent / str(relative)

    @property
    def with_full_paths(self) -> Json:
        return self.fields | {
            name: str(self.path(self.fields[name])) for name in _FILE_FIELDS if self.fields.get(name)
        }


@dataclass(frozen=True)
class Context:
    name: str  # empty inside a Pod
    namespace: str
    cluster: Entry
    user: Entry


def find_context(
    kubeconfig: str | None = None, name: str | None = None, chosen_with: str = "--context"
) -> Context:
    """Of several files, the first to say something wins. (The client library lets the last one win.)"""
    paths = _paths(kubeconfig)
    configs = {path: config for path in paths if (kubeconfig or path.exists()) and (config := read(path))}
    if not configs:
        if not kubeconfig and not name and (context := _in_cluster()):
            return context
        raise BadInput(
            f"found no kubeconfig at {', '.join(map(str, paths))}. Set KUBECONFIG or give --kubeconfig"
        )
    where = ", ".join(map(str, configs))
    name = name or next(filter(None, (each.get("current-context") for each in configs.values())), None)
    contexts = entries(configs, "context")
    if not (chosen := contexts.get(str(name))):
        problem = f"there is no context {name!r} in {where}" if name else f"{where} sets no current context"
        raise BadInput(f"{problem}. Give one with {chosen_with}: {', '.join(contexts) or 'it has none'}")
    cluster, user = (
        entries(configs, part).get(str(chosen.fields.get(part)), Entry("", {}, chosen.file))
        for part in ("cluster", "user")
    )
    if not cluster.fields.get("server"):
        raise BadInput(f"cannot use the kubeconfig {where}: the context {name!r} leads to no server")
    return Context(chosen.name, str(chosen.fields.get("namespace") or "default"), cluster, user)


def read(path: Path) -> Json:
    try:
        config: object = next(filter(None, yaml.safe_load_all(path.read_bytes())), {})
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        # PyYAML's own message quotes the line, and the line may be a token.
        mark = getattr(error, "problem_mark", None)
        place = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
        raise BadInput(f"{path}{place}: invalid YAML") from None
    if not isinstance(config, dict):
        raise BadInput(f"{path} is not a kubeconfig")
    return config


def entries(configs: dict[Path, Json], part: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for file, config in configs.items():
        listed = config.get(f"{part}s")
        for each in listed if isinstance(listed, list) else []:
            if isinstance(dig(each, part), dict):
                name = str(each.get("name"))
                found.setdefault(name, Entry(name, each[part], file))
    return found


def _paths(kubeconfig: str | None) -> list[Path]:
    listed = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    return [Path(each).expanduser() for each in listed if each] or [Path.home() / ".kube" / "config"]


def _in_cluster() -> Context | None:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    token, own = SERVICE_ACCOUNT_FOLDER / "token", SERVICE_ACCOUNT_FOLDER / "namespace"
    if not (host and port and token.exists()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace = os.environ.get("POD_NAMESPACE") or (own.exists() and own.read_text().strip()) or "default"
    cluster = Entry("", {"server": server, "certificate-authority": "ca.crt"}, token)
    return Context("", namespace, cluster, Entry("", {"tokenFile": token.name}, token))
