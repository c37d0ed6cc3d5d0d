"""Finds the kubeconfig and the context that kubectl would use."""

import os
from dataclasses import dataclass
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.kube.connection import Connection, load_kubeconfig
from lastrites.kube.kinds import Json, dig
from lastrites.kube.manifests import read_documents

# To ignore one of these would be to go by another route, or as another user, than the file says.
_UNSUPPORTED = {"cluster": ("proxy-url",), "user": ("as", "as-groups", "as-uid")}


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    files: list[Path]

    def connect(self, scratch: Path) -> Connection:
        return load_kubeconfig(os.pathsep.join(map(str, self.files)), self.name, scratch)


def find_context(kubeconfig: str | None = None, name: str | None = None) -> Context:
    """Of several files, the first to say something wins. (The client library lets the last one win.)"""
    configs = _read(kubeconfig)
    where = ", ".join(map(str, configs))
    name = name or next(filter(None, (each.get("current-context") for each in configs.values())), None)
    contexts = _named(configs, "context")
    if not isinstance(name, str) or name not in contexts:
        problem = f"there is no context {name!r} in {where}" if name else f"{where} sets no current context"
        raise BadInput(f"{problem}. Give one with --context: {', '.join(contexts) or 'it has none'}")
    for part, fields in _UNSUPPORTED.items():
        entry = _named(configs, part).get(str(contexts[name].get(part)), {})
        if field := next((each for each in fields if entry.get(each)), None):
            raise BadInput(
                f"the context {name!r} uses `{field}`, which lastrites does not support. "
                "Run `kubectl proxy`, and use a context whose server is that proxy"
            )
    return Context(name, str(contexts[name].get("namespace") or "default"), list(configs))


def _read(kubeconfig: str | None) -> dict[Path, Json]:
    if kubeconfig:
        paths = present = [Path(kubeconfig).expanduser()]
    else:
        listed = filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep))
        paths = [Path(each).expanduser() for each in listed] or [Path.home() / ".kube" / "config"]
        present = [path for path in paths if path.exists()]
    configs = {path: content for path in present for _, content in read_documents(path)[:1]}
    for path, content in configs.items():
        if not isinstance(content, dict):
            raise BadInput(f"{path} is not a kubeconfig")
    if not configs:
        raise BadInput(
            f"found no kubeconfig at {', '.join(map(str, paths))}. Set KUBECONFIG or give --kubeconfig"
        )
    return configs


def _named(configs: dict[Path, Json], part: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for config in configs.values():
        entries = config.get(f"{part}s")
        for entry in entries if isinstance(entries, list) else []:
            if isinstance(dig(entry, part), dict):
                found.setdefault(str(entry.get("name")), entry[part])
    return found
