"""A Pod's volumes as folders, which follow their Secrets and ConfigMaps."""

import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lastrites.deploy.pod.spec import Pod, Reference
from lastrites.deploy.pod.values import Values, expanded
from lastrites.errors import BadInput
from lastrites.kube.api import Api
from lastrites.kube.kinds import Json, dig
from lastrites.kube.watch import Watch

_ACCOUNT_PATH = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_ACCOUNT = ".account"  # no volume can have this name
_FROM_THE_API = ("secret", "configMap", "downwardAPI", "serviceAccountToken")


class Mount(NamedTuple):
    path: Path  # as the container knows it
    source: Path
    writable: bool


class Volumes:
    """For one start of the Pod. `account` holds its ServiceAccount's files."""

    def __init__(self, pod: Pod, api: Api, folder: Path, account: Mapping[str, bytes]) -> None:
        self._pod, self._values, self._folder, self._account = pod, Values(pod, api), folder, account
        self._sources = {mount["name"]: sources for mount, sources in pod.mounts(*pod.every_container)}
        self._written: dict[Path, bytes] = {}
        self._writing = threading.Lock()
        for name in (_ACCOUNT, *self._sources):
            self._within(folder, name).mkdir(parents=True)
        named = filter(None, (Reference.within(each) for its in self._sources.values() for each in its))
        self._watches = [
            Watch(api, kind, self.refresh, pod.namespace, fieldSelector=f"metadata.name={name}")
            for kind, name in {(each.kind, each.name) for each in named}
        ]

    def mounts(self, container: Json, env: Mapping[str, str]) -> Iterator[Mount]:
        """Each comes before those within it."""
        found = {_ACCOUNT_PATH: Mount(_ACCOUNT_PATH, self._folder / _ACCOUNT, writable=False)}
        for mount, sources in self._pod.mounts(container):
            part = mount.get("subPath") or expanded(mount.get("subPathExpr") or "", env)
            source = self._within(self._folder / mount["name"], part)
            if not source.exists():
                source.mkdir(parents=True)
            is_ours = any(field in each for each in sources for field in _FROM_THE_API)
            path = Path("/", mount["mountPath"])
            found[path] = Mount(path, source, writable=not (is_ours or mount.get("readOnly")))
        return iter(sorted(found.values()))

    def close(self) -> None:
        for watch in self._watches:
            watch.close()

    def refresh(self, change: str = "", found: Json | None = None) -> None:
        with self._writing:
            files = {self._folder / _ACCOUNT / name: content for name, content in self._account.items()}
            for volume, sources in self._sources.items():
                for source in sources:
                    its = dict(self._values.files(source))
                    if path := dig(source, "serviceAccountToken", "path"):
                        its[path] = self._account["token"]
                    files |= {self._within(self._folder / volume, path): its[path] for path in its}
            for path in self._written.keys() - files.keys():
                path.unlink(missing_ok=True)
            # A program that waits for a certificate reads its key at once, so keys go first.
            for path in sorted(files, key=lambda path: path.suffix == ".crt"):
                if self._written.get(path) != files[path]:
                    self._write(path, files[path])
            self._written = files

    def _within(self, volume: Path, part: str) -> Path:
        """An earlier container may have left a link there."""
        if not (path := (volume / part).resolve()).is_relative_to(volume.resolve()):
            raise BadInput(f"{self._pod.title} names the path {part}, which leads out of its volume")
        return path

    def _write(self, path: Path, content: bytes) -> None:
        """Anything can be run, as a script in a ConfigMap may have to be."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as drafts:
            (draft := Path(drafts, "draft")).write_bytes(content)
            draft.chmod(0o700)
            draft.replace(path)
