"""A container's volumes as folders, which follow their Secrets and ConfigMaps."""

import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from lastrites.deploy.pod.spec import Pod, Reference
from lastrites.deploy.pod.values import Values
from lastrites.host.files import write_private
from lastrites.kube.api import Api
from lastrites.kube.kinds import Json, dig
from lastrites.kube.watch import Watch

_ACCOUNT_PATH = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Volumes:
    """For one start of the container. `account` holds its ServiceAccount's files."""

    def __init__(self, pod: Pod, api: Api, folder: Path, account: Mapping[str, bytes]) -> None:
        self._values, self._folder, self._token = Values(pod, api), folder, account["token"]
        self._sources = {mount["name"]: sources for mount, sources in pod.mounts}
        self._written: dict[Path, bytes] = {}
        self._writing = threading.Lock()
        for name, content in account.items():
            self._write(folder / ".account" / name, content)
        self.mounts = {_ACCOUNT_PATH: folder / ".account"}  # by the path that the container knows
        named = filter(None, (Reference.within(each) for its in self._sources.values() for each in its))
        self._watches = [
            Watch(api, kind, self._refresh, pod.namespace, fieldSelector=f"metadata.name={name}")
            for kind, name in {(each.kind, each.name) for each in named}
        ]
        self._refresh()
        for mount, _ in pod.mounts:
            source = folder / mount["name"] / mount.get("subPath", "")
            if not source.exists():
                source.mkdir(parents=True)
            self.mounts[Path("/", mount["mountPath"])] = source

    def close(self) -> None:
        for watch in self._watches:
            watch.close()

    def _refresh(self, change: str = "", found: Json | None = None) -> None:
        with self._writing:
            files: dict[Path, bytes] = {}
            for volume, sources in self._sources.items():
                for source in sources:
                    files |= {self._folder / volume / path: data for path, data in self._values.files(source)}
                    if path := dig(source, "serviceAccountToken", "path"):
                        files[self._folder / volume / path] = self._token
            for path in self._written.keys() - files.keys():
                path.unlink(missing_ok=True)
            # A program that waits for a certificate reads its key at once, so keys go first.
            for path in sorted(files, key=lambda path: path.suffix == ".crt"):
                if self._written.get(path) != files[path]:
                    self._write(path, files[path])
            self._written = files

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as drafts:
            write_private(Path(drafts, "draft"), content).replace(path)
