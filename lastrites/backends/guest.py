"""Control planes whose controllers are not ours to start: kind's, and an existing cluster's."""

import secrets
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from lastrites import timeouts
from lastrites.backends import survey
from lastrites.backends.backend import Backend
from lastrites.backends.ownership import foreign, is_ours, named
from lastrites.backends.plane import NAMESPACE_PREFIX, OWNER_LABEL, SET_UP, Plane, stored_kind
from lastrites.backends.site import Site
from lastrites.errors import BadInput, LastritesError, NotApplicable
from lastrites.history.entries import Write
from lastrites.history.history import Tap
from lastrites.host.workspace import Workspace
from lastrites.kube.kinds import CRD, NAMESPACE, NODE, Json, Kind, dig
from lastrites.settings import Settings
from lastrites.subject import Footprint

_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False)
_NOBODY = {
    "apiVersion": NAMESPACE.api_version,
    "kind": NAMESPACE.name,
    "name": f"{NAMESPACE_PREFIX}nobody",
    "uid": "00000000-0000-0000-0000-000000000000",
}
_POLL_SECONDS = 0.1


class Guest(Backend):
    """Looks before it writes, and takes away what it brought."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.closing = ExitStack()
        self._sites: dict[str, Site] = {}
        self._footprints: dict[str, Mapping[str, Footprint]] = {}

    @abstractmethod
    def reach(self, places: Sequence[str], workspace: Workspace) -> dict[str, Site]:
        """The cluster of each place."""

    def moved_in(self, place: str, site: Site) -> None:
        """Called once the cluster has passed every check and is this run's."""

    def open(self, footprints: Mapping[str, Mapping[str, Footprint]], workspace: Workspace) -> str | None:
        self._workspace = workspace
        self._open(footprints)
        return self._sites["cluster"].version

    def admit(self, subject: str) -> None:
        for place, footprints in self._footprints.items():
            if subject in footprints:
                site = self._sites[place]
                _refuse(site, {subject: survey.bystanders(site.api, footprints[subject])})

    def plane(self, place: str, folder: Path, tap: Tap) -> Plane:
        if place not in self._sites:
            self._open({place: {}})
        return GuestPlane(place, folder, tap, self._sites[place])

    def close(self) -> None:
        self.closing.close()

    def _open(self, footprints: Mapping[str, Mapping[str, Footprint]]) -> None:
        sites = self.reach(list(footprints), self._workspace)
        for place, site in sites.items():
            self.closing.callback(site.close)
            wanted = self.settings.kubernetes
            if wanted and place == "cluster" and not f"{site.version}.".startswith(f"{wanted}."):
                raise BadInput(f"--kubernetes is {wanted}, but {site} runs {site.version}")
            _refuse(
                site, {name: survey.objections(site.api, each) for name, each in footprints[place].items()}
            )
        everywhere = [*self._sites.values(), *sites.values()]
        if len({site.system_namespace["metadata"]["uid"] for site in everywhere}) < len(everywhere):
            raise BadInput(
                "--seed-kubeconfig leads to the same cluster as --kubeconfig: a standalone seed is another"
            )
        for place, site in sites.items():
            site.move_in()
            self.moved_in(place, site)
        self._sites |= sites
        self._footprints |= footprints


def _refuse(site: Site, objections: Mapping[str, Iterable[str]]) -> None:
    lines = [f"  {subject}: {each}" for subject, found in objections.items() for each in found]
    if lines:
        advice = (
            "Leave that subject's scenarios out with -k, or use another cluster. "
            "--subject NAME=installed tests a controller that already runs there."
        )
        raise BadInput("\n".join([f"refusing to test in {site}:", *lines, advice]))


class GuestPlane(Plane):
    def __init__(self, place: str, folder: Path, tap: Tap, site: Site) -> None:
        super().__init__(place, folder, tap)
        self._site, self.kubeconfig, self.webhook_host = site, site.kubeconfig, site.webhook_host
        self._crds: dict[str, Json] = {}
        self._canary_kind: Kind | None = _ROLE  # None while the collector has CRDs to find, and no canary
        self._collector_is_ready = False
        self._collector_failure: LastritesError | None = None

    def start(self) -> None:
        self._connect(self._site.connection)
        if not self._site.disposable:
            self.proxy.fence = _is_trespass

    def check(self) -> None:
        self._site.check()
        super().check()

    def admit_fake_nodes(self) -> None:
        if not self._site.disposable and (real := foreign(self.api, NODE)):
            raise NotApplicable(
                f"it would make fake Nodes beside real ones ({named(real)}): --disposable allows that"
            )

    def admit_balancers(self) -> None:
        if self._site.disposable:
            return
        if hosted := [each for each in foreign(self.api, NODE) if _is_in_a_cloud(each)]:
            raise NotApplicable(
                f"it makes LoadBalancer Services, for which the cloud of {named(hosted)} may make real "
                "balancers: --disposable allows that"
            )

    def install(self, manifest: Json) -> None:
        old = self.api.get(self.api.kind_of(manifest), manifest["metadata"]["name"])
        if old and not is_ours(old):
            raise BadInput(f"refusing to replace {named([old])} in {self._site}: lastrites did not make it")
        super().install(manifest)

    def uninstall(self, manifest: Json) -> None:
        old = self.api.get(self.api.kind_of(manifest), manifest["metadata"]["name"])
        if old and is_ours(old):
            super().uninstall(manifest)

    def install_crds(self, crds: Sequence[Json]) -> None:
        if new := [crd for crd in crds if self._crds.get(crd["metadata"]["name"]) != crd]:
            self._canary_kind, self._collector_is_ready = None, False
            super().install_crds(new)
            self._crds |= {crd["metadata"]["name"]: crd for crd in new}

    def start_builtin_controllers(self) -> None:
        """The collector looks for new kinds every 30 s. Once it knows this one, it knows all before it."""
        if self._canary_kind is None:
            crd = _canary_crd()
            super().install_crds([crd])
            self._canary_kind = stored_kind(crd)

    def await_builtin_controllers(self) -> None:
        if not self._collector_is_ready:
            self.start_builtin_controllers()
            assert self._canary_kind
            self.await_collected([self._canary_kind.manifest(f"lastrites-canary-{secrets.token_hex(4)}")])
            self._collector_is_ready = True

    def await_collected(self, samples: Sequence[Json]) -> None:
        if self._collector_failure:  # one long wait is enough
            raise self._collector_failure
        orphaned = {"labels": {OWNER_LABEL: SET_UP}, "ownerReferences": [_NOBODY]}
        left = [self.api.create(each | {"metadata": each["metadata"] | orphaned}) for each in samples]

        def exists(sample: Json) -> object:
            metadata = sample["metadata"]
            return self.api.get(self.api.kind_of(sample), metadata["name"], metadata.get("namespace", ""))

        def collected() -> bool:
            time.sleep(_POLL_SECONDS)
            left[:] = filter(exists, left)
            return not left

        def complaint() -> str:
            self._collector_failure = LastritesError(f"the garbage collector of {self._site} does not work")
            return f"the garbage collector has not removed {named(left)}, whose owner does not exist"

        timeouts.poll(collected, timeouts.CONTROL_PLANE_START, complaint)


def _is_trespass(write: Write) -> bool:
    """Leases are for electing a leader, and the Events of cluster-wide objects go to `default`."""
    elsewhere = bool(write.namespace) and not write.namespace.startswith(NAMESPACE_PREFIX)
    return elsewhere and write.resource not in ("leases", "events")


def _is_in_a_cloud(node: Json) -> bool:
    return not (dig(node, "spec", "providerID") or "kind:").startswith("kind:")


def _canary_crd() -> Json:
    # The collector may remember an earlier run's kind, so each has a new one.
    group = f"c{secrets.token_hex(4)}.lastrites.example"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": "Canary", "plural": "canaries"}
    return CRD.manifest(
        f"canaries.{group}", spec={"group": group, "scope": "Cluster", "names": names, "versions": [version]}
    )
