"""A subject's manifests in one cluster. Its webhooks are there only while its programs run."""

import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lastrites.deploy import certificates, webhooks
from lastrites.deploy.pod.program import PodProgram
from lastrites.deploy.pod.spec import CONTROLLER_KINDS
from lastrites.deploy.program import LocalProgram
from lastrites.deploy.routes import Routes, clients_in
from lastrites.environment.control_plane import ControlPlane
from lastrites.errors import LastritesError
from lastrites.history.redaction import Redactor
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import CRD, NAMESPACE, Json, name_and_namespace
from lastrites.kube.manifests import Manifest, blaming

_WORKLOADS = ("Pod", "Job", "CronJob", "ReplicaSet")


class InstalledManifests:
    def __init__(
        self, plane: ControlPlane, manifests: Sequence[Json], programs: Sequence[LocalProgram]
    ) -> None:
        self._plane, self._manifests = plane, manifests
        self._pods = [each.pod for each in programs if isinstance(each, PodProgram)]
        self._routes = Routes(plane, manifests, programs)
        self._installed: list[Json] = []
        self.webhooks: list[Json] = []  # admission webhooks and APIServices
        self.left_out: list[str] = []

    def install(self, redactor: Redactor) -> None:
        self._install_crds()
        plain = list(self._sorted_out())
        for each in self.webhooks:
            self._routes.routed(each)  # so that the routes know their Services
        made = [*certificates.secrets(self._manifests, self._plane.authority), *self._routes.services()]
        objects = {(each["kind"], *name_and_namespace(each)): each for each in (*plain, *made)}
        for each in objects.values():
            redactor.learn(each)
        self._install_namespaces(list(objects.values()))
        self._installed = [each for each in objects.values() if each["kind"] != NAMESPACE.name]
        self._each(self._install, self._installed)

    def register_webhooks(self) -> None:
        self._each(lambda each: self._install(each, self._routes.routed(each)), self.webhooks)

    def await_webhooks(self, check: Callable[[], None]) -> None:
        crds = [each for each in self._manifests if each["kind"] == CRD.name and clients_in(each)]
        webhooks.await_reached(self._plane, [*crds, *self.webhooks], self._routes.addresses, check)

    def withdraw_webhooks(self) -> None:
        self._each(self._uninstall, self.webhooks)

    def close(self) -> None:
        """CRDs and namespaces are slow to go, so they stay until the run ends."""
        self._routes.close()
        self._each(self._uninstall, self._installed)

    def _install_crds(self) -> None:
        crds = {each["metadata"]["name"]: each for each in self._manifests if each["kind"] == CRD.name}
        routed = {name: self._routes.routed(each) for name, each in crds.items()}
        for name, crd in crds.items():
            if isinstance(crd, Manifest) and not self._plane.has_installed(routed[name]):
                with blaming(crd), tolerating(409):
                    self._plane.api.create(routed[name], dryRun="All", fieldValidation="Strict")
        self._plane.install_crds(list(routed.values()))

    def _sorted_out(self) -> Iterator[Json]:
        """The objects that are simply installed."""
        running = {(pod.kind, pod.workload) for pod in self._pods}
        for each in self._manifests:
            kind, name = each["kind"], each["metadata"].get("name")
            if kind == CRD.name or certificates.is_for_cert_manager(each):
                continue
            if not self._is_served(each):
                self.left_out.append(f"left out the {kind} {name}: the cluster has no such kind")
            elif kind in _WORKLOADS:
                self.left_out.append(f"left out the {kind} {name}: it is no controller")
            elif kind in CONTROLLER_KINDS:
                if (kind, name) not in running:
                    self.left_out.append(f"left out the {kind} {name}: it has no command")
                yield _without_pods(each)  # an operator may look up its own
            elif clients := clients_in(each):
                if nowhere := [client for client in clients if self._routes.leads_nowhere(client)]:
                    self.left_out.append(f"left out what the {kind} {name} sends to a server that is not run")
                self.webhooks += [each] if len(nowhere) < len(clients) else []
            else:
                yield each

    def _is_served(self, manifest: Json) -> bool:
        with tolerating(404):
            return bool(self._plane.api.kind_of(manifest))
        return False

    def _install_namespaces(self, objects: Sequence[Json]) -> None:
        given = {each["metadata"]["name"]: each for each in objects if each["kind"] == NAMESPACE.name}
        used = {name_and_namespace(each)[1] for each in objects if self._plane.api.kind_of(each).namespaced}
        for name in given.keys() | used:
            if name in given or not self._plane.api.get(NAMESPACE, name):
                self._install(given.get(name) or NAMESPACE.manifest(name))

    def _install(self, written: Json, changed: Json | None = None) -> None:
        with blaming(written):
            self._plane.install(changed or written)

    def _uninstall(self, manifest: Json) -> None:
        with suppress(LastritesError):  # it has died with its control plane, whose own error says so
            self._plane.uninstall(manifest)

    def _each(self, action: Callable[[Json], None], manifests: Sequence[Json]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(action, manifests))


def _without_pods(workload: Json) -> Json:
    workload = copy.deepcopy(workload)
    if workload["kind"] == "DaemonSet":
        workload["spec"]["template"]["spec"]["nodeSelector"] = {"lastrites.example/no-such-node": "true"}
    else:
        workload["spec"]["replicas"] = 0
    return workload
