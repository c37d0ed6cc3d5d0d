"""Clusters in containers, made by kind through pytest-kind."""

import hashlib
from collections.abc import Mapping, Sequence

from packaging.version import Version

from lastrites.environment.embedded.programs import DEFAULT_KUBERNETES
from lastrites.environment.existing.remote import RemoteCluster
from lastrites.environment.existing.remote_backend import RemoteBackend
from lastrites.environment.kind import tools
from lastrites.environment.kind.cluster import ManagedCluster
from lastrites.environment.kind.images import kind_for, node_image
from lastrites.errors import BadInput
from lastrites.host import cache, progress
from lastrites.host.workspace import Workspace
from lastrites.kube.kinds import SERVICE
from lastrites.subject import Build, Subject
from lastrites.versions import is_folder


class KindBackend(RemoteBackend):
    def prepare(self) -> str:
        options, series = self.settings.kind, self.settings.kubernetes
        if is_folder(series):
            raise BadInput(
                "--backend kind takes no folder for --kubernetes: "
                "make an image of it with `kind build node-image`, and give --kind-image"
            )
        if options.image:
            version, self._image = series or "unknown", options.image
        else:
            version, self._image = node_image(series or DEFAULT_KUBERNETES)
        self._engine = tools.find_engine()
        minimum = max(kind_for(self._image), tools.kind_for_engine(self._engine), key=Version)
        self.kind = options.binary or tools.find_kind(minimum)
        self._name = self._choose_name()
        self._clusters: dict[str, ManagedCluster] = {}
        return version

    def open(self, builds: Mapping[Subject, Build], workspace: Workspace) -> str | None:
        concerned = [each.name for each in builds if SERVICE in each.acts_on]
        if concerned and (where := tools.running_cloud_provider(self._engine)):
            raise BadInput(
                f"{tools.CLOUD_PROVIDER} is running ({where}). It adopts every kind cluster, and would "
                f"compete with {' and '.join(concerned)} for Services: stop it, or leave those scenarios out"
            )
        return super().open(builds, workspace)

    def reach(self, names: Sequence[str], workspace: Workspace) -> dict[str, RemoteCluster]:
        clusters = {cluster_name: self._begin(cluster_name, workspace) for cluster_name in names}
        remotes = {}
        for cluster_name, cluster in clusters.items():
            doing = "creating" if cluster.is_new else "reusing"
            with progress.working(f"{doing} the kind cluster {cluster.name}"):
                remote = remotes[cluster_name] = cluster.finish()
            remote.fence.disposable = cluster.is_ours or self.settings.disposable
            remote.webhook_host = self.settings.webhook_host or tools.host_address(self._engine, cluster.name)
        self._clusters |= clusters
        return remotes

    def moved_in(self, cluster_name: str, remote: RemoteCluster) -> None:
        # Only now: a run that is refused must not take a kept cluster with it.
        remote.will_be_deleted = self._clusters[cluster_name].decide(keep=self.settings.kind.keep)

    def _begin(self, cluster_name: str, workspace: Workspace) -> ManagedCluster:
        name = self._name if cluster_name == "cluster" else f"{self._name}-{cluster_name}"
        cluster = ManagedCluster(name, workspace.folder("kind"), self._image, self.kind, self.settings)
        self.closing.callback(cluster.close)
        cluster.begin()
        return cluster

    def _choose_name(self) -> str:
        options, worker = self.settings.kind, self.settings.worker
        if not options.name and not options.keep:
            return tools.temporary_name()
        # A later run with the same image finds the same name.
        name = options.name or f"lastrites-kept-{hashlib.sha256(self._image.encode()).hexdigest()[:6]}"
        name += f"-{worker}" if worker else ""
        self.closing.enter_context(cache.locked(f"kind/{name}", f"using the kind cluster {name}"))
        return name
