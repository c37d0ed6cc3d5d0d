"""A cluster that someone else made, reached only by the kubeconfig that the user names."""

import contextlib
import socket
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from lastrites.environment.existing.leftovers import Outcome
from lastrites.environment.existing.remote import RemoteCluster
from lastrites.environment.existing.remote_backend import RemoteBackend
from lastrites.host.workspace import Workspace


class Existing(RemoteBackend):
    def prepare(self) -> str:
        return self.settings.kubernetes or "unknown"

    def offers(self, cluster: str) -> bool:
        return cluster in self.settings.kubeconfigs

    def reach(self, names: Sequence[str], workspace: Workspace) -> dict[str, RemoteCluster]:
        remotes = {}
        for cluster in names:
            kubeconfig = self.settings.kubeconfigs[cluster]
            remote = remotes[cluster] = RemoteCluster(kubeconfig, workspace.folder("credentials"))
            remote.fence.disposable = self.settings.disposable
            remote.webhook_host = self.settings.webhook_host or _address_facing(
                remote.connection.proxy or remote.connection.server
            )
        return remotes


def remove_leftovers(kubeconfig: Path) -> Outcome:
    """Remove what a killed run left in this cluster. A live run's are refused."""
    with contextlib.closing(Workspace()) as workspace:
        remote = RemoteCluster(kubeconfig, workspace.path)
        try:
            remote.claim()
            return remote.remove_leftovers()
        finally:
            remote.release()


def _address_facing(server: str) -> str:
    """This machine's end of a connection to the server. Connecting by UDP sends nothing."""
    url = urlsplit(server)
    family, kind, _, _, address = min(
        socket.getaddrinfo(url.hostname, url.port or 443, type=socket.SOCK_DGRAM)
    )
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])
