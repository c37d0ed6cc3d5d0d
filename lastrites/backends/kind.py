"""Clusters in containers, made by kind through pytest-kind."""

import hashlib
from collections.abc import Sequence

from lastrites.backends import kind_tools
from lastrites.backends.embedded import DEFAULT_KUBERNETES
from lastrites.backends.guest import Guest
from lastrites.backends.kind_cluster import ManagedCluster
from lastrites.backends.kind_images import node_image
from lastrites.backends.site import Site
from lastrites.host import cache, progress
from lastrites.host.workspace import Workspace


class KindBackend(Guest):
    def prepare(self) -> str:
        options, series = self.settings.kind, self.settings.kubernetes
        if options.image:
            version, self._image = series or "unknown", options.image
        else:
            version, self._image = node_image(series or DEFAULT_KUBERNETES)
        self._engine = kind_tools.find_engine()
        self._kind = options.binary or kind_tools.find_kind()
        self._name = self._choose_name()
        self._clusters: dict[str, ManagedCluster] = {}
        return version

    def reach(self, places: Sequence[str], workspace: Workspace) -> dict[str, Site]:
        clusters = {place: self._begin(place, workspace) for place in places}
        sites = {}
        for place, cluster in clusters.items():
            doing = "creating" if cluster.is_new else "reusing"
            with progress.working(f"{doing} the kind cluster {cluster.name}"):
                site = sites[place] = cluster.finish()
            site.disposable = cluster.is_ours or self.settings.disposable
            site.webhook_host = self.settings.webhook_host or kind_tools.host_address(
                self._engine, cluster.name
            )
        self._clusters |= clusters
        return sites

    def moved_in(self, place: str, site: Site) -> None:
        # Only now: a run that is refused must not take a kept cluster with it.
        site.doomed = self._clusters[place].decide(keep=self.settings.kind.keep)

    def _begin(self, place: str, workspace: Workspace) -> ManagedCluster:
        name = self._name if place == "cluster" else f"{self._name}-{place}"
        cluster = ManagedCluster(
            name, workspace.folder("kind"), self._image, self._kind, self.settings.kind.kubectl
        )
        self.closing.callback(cluster.close)
        cluster.begin()
        return cluster

    def _choose_name(self) -> str:
        options, worker = self.settings.kind, self.settings.worker
        if not options.name and not options.keep:
            return kind_tools.temporary_name()
        # A later run with the same image finds the same name.
        name = options.name or f"lastrites-kept-{hashlib.sha256(self._image.encode()).hexdigest()[:6]}"
        name += f"-{worker}" if worker else ""
        self.closing.enter_context(cache.locked(f"kind/{name}", f"using the kind cluster {name}"))
        return name
