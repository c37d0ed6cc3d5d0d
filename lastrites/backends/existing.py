"""A cluster that someone else made, reached only by the kubeconfig that the user names."""

import contextlib
import socket
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from lastrites.backends.guest import Guest
from lastrites.backends.ownership import named
from lastrites.backends.site import Site
from lastrites.host.workspace import Workspace


class Existing(Guest):
    def prepare(self) -> str:
        return self.settings.kubernetes or "unknown"

    @property
    def has_seed(self) -> bool:
        return self.settings.seed_kubeconfig is not None

    def reach(self, places: Sequence[str], workspace: Workspace) -> dict[str, Site]:
        sites = {}
        for place in places:
            kubeconfig = self.settings.seed_kubeconfig if place == "seed" else self.settings.kubeconfig
            assert kubeconfig
            site = sites[place] = Site(kubeconfig, workspace.folder("credentials"))
            site.disposable = self.settings.disposable
            site.webhook_host = self.settings.webhook_host or _address_facing(site.connection.server)
        return sites


def remove_leftovers(kubeconfig: Path) -> list[str]:
    """Remove what a killed run left in this cluster, and return the names. A live run's are refused."""
    with contextlib.closing(Workspace()) as workspace:
        site = Site(kubeconfig, workspace.path)
        try:
            site.claim()
            return [named([each]) for each in site.remove_leftovers()]
        finally:
            site.release()


def _address_facing(server: str) -> str:
    """This machine's end of a connection to the server. Connecting by UDP sends nothing."""
    url = urlsplit(server)
    family, kind, _, _, address = min(
        socket.getaddrinfo(url.hostname, url.port or 443, type=socket.SOCK_DGRAM)
    )
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])
