"""A subject's manifests in one cluster. Its webhooks are there only while its programs run."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lastrites import timeouts
from lastrites.deploy import certificates, webhooks
from lastrites.deploy.pod import identity
from lastrites.deploy.pod.program import PodProgram
from lastrites.deploy.pod.spec import CONTROLLER_KINDS, NO_NODE, TASK_KINDS
from lastrites.deploy.program import LocalProgram
from lastrites.deploy.routes import Routes
from lastrites.deploy.services import clients_in
from lastrites.environment.control_plane import Capability, ControlPlane, stored_kind
from lastrites.errors import LastritesError
from lastrites.history.redaction import Redactor
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import CRD, NAMESPACE, WEBHOOK_CONFIGURATIONS, Json, dig, name_and_namespace
from lastrites.kube.manifests import Manifest, blaming
from lastrites.kube.removal import items_if_served
from lastrites.names import OWNER_LABEL

_NOT_RUN = (*TASK_KINDS, "CronJob", "ReplicaSet")
_CONFIGURATIONS = [each.name for each in WEBHOOK_CONFIGURATIONS]


class InstalledManifests:
    def __init__(
        self, plane: ControlPlane, manifests: Sequence[Json], programs: Sequence[LocalProgram]
    ) -> None:
        self._plane, self._manifests = plane, manifests
        self._pods = [each.pod for each in programs if isinstance(each, PodProgram)]
        self._crds = {each["metadata"]["name"]: each for each in manifests if each["kind"] == CRD.name}
        self._crds_before = self._crds_of_others()
        self._namespaces: set[str] = set()
        self._installed: list[Json] = []
        self._changes: dict[tuple[str, str, str], Json] = {}  # what a hook has made of each of `webhooks`
        self.removable_crds = [name for name, each in self._crds.items() if not _is_kept(each)]
        self.routes = Routes(plane, manifests, programs)
        self.webhooks: list[Json] = []  # admission webhooks and APIServices
        self.left_out: list[str] = []

    def install_crds(self) -> None:
        self._install_namespaces({each.namespace for each in self._pods})
        routed = {name: self.routes.routed(each) for name, each in self._crds.items()}
        for name, crd in self._crds.items():
            if not self._plane.has_installed(routed[name]):
                self._make_way_for(crd)
                if isinstance(crd, Manifest):
                    with blaming(crd), tolerating(409):
                        self._plane.api.create(routed[name], dryRun="All", fieldValidation="Strict")
        self._plane.install_crds(list(routed.values()))

    def adopt_crds(self) -> None:
        """Those that a hook or the operator itself has made are part of the installation too."""
        made = (self._plane.api.get(CRD, name) for name in self._crds_of_others() - self._crds_before)
        if crds := [each for each in made if each]:
            self._plane.adopt_crds(crds)

    def install_the_rest(self, redactor: Redactor) -> None:
        plain, api = list(self._sorted_out()), self._plane.api
        for each in self.webhooks:
            self.routes.routed(each)  # so that the routes know their Services
        made = [*certificates.secrets(self._manifests, self._plane.authority), *self.routes.service_objects()]
        objects = list({_identity(each): each for each in (*plain, *made)}.values())
        for each in objects:
            redactor.learn(each)
        self._install_namespaces(
            {each["metadata"]["name"] for each in objects if each["kind"] == NAMESPACE.name}
            | {name_and_namespace(each)[1] for each in objects if api.kind_of(each).namespaced}
        )
        self._installed = [each for each in objects if each["kind"] != NAMESPACE.name]
        self._each(self._install, self._installed)
        # In someone's cluster, one that a killed run left could keep a StatefulSet from making its own Pod.
        for pod in self._pods if self._plane.can(Capability.SEE_EVERY_WRITE) else ():
            identity.ensure_account(pod, self._plane)
            self._installed += identity.install_objects(pod, self._plane)

    def register_webhooks(self) -> None:
        """They are routed each time, as a plain program has a new port for each start."""

        def register(each: Json) -> None:
            self._install(each, self.routes.routed(each) | self._changes.get(_identity(each), {}))

        self._each(register, self.webhooks)

    def keep_changes_to_webhooks(self) -> None:
        """Such as the certificate that a hook has put in, for each time that they are registered."""
        for each in self.webhooks:
            live = self._plane.api.get(self._plane.api.kind_of(each), each["metadata"]["name"]) or {}
            self._changes[_identity(each)] = {
                field: live[field] for field in ("webhooks", "spec") if field in live
            }

    def await_webhooks(self, check: Callable[[], None]) -> None:
        crds = filter(clients_in, self._crds.values())
        converted = [each for each in crds if not self.routes.is_left_to_the_operator(each)]
        webhooks.await_reached(self._plane, [*converted, *self.webhooks], self.routes.connect, check)

    def withdraw_webhooks(self) -> None:
        self._each(self._uninstall, self.webhooks)

    def delete_crds(self) -> None:
        """It does not wait: each stays for as long as any of its objects does."""
        for name in self.removable_crds:
            self._plane.uninstall(self._crds[name])
            self._plane.crds.pop(name, None)

    def uninstall(self, successor: Sequence[Json] = ()) -> None:
        """As Helm does: all but what is marked to be kept, and what the next release has too."""
        staying = {_identity(each) for each in (*successor, *filter(_is_kept, self._installed))}
        self._each(self._uninstall, [each for each in self._installed if _identity(each) not in staying])

    def close(self) -> None:
        """CRDs and namespaces are slow to go, so they stay until the run ends."""
        self.routes.close()
        self._each(self._uninstall, self._installed)

    def _crds_of_others(self) -> set[str]:
        found = self._plane.api.stream(CRD, labelSelector=f"!{OWNER_LABEL}") if self._pods else ()
        return {each["metadata"]["name"] for each in found} - self._plane.crds.keys()

    def _make_way_for(self, crd: Json) -> None:
        """Going back to an older release, it may lack the version in which its predecessor stored objects."""
        api, name = self._plane.api, crd["metadata"]["name"]
        if not (old := api.get(CRD, name)):
            return
        versions = {each.get("name") for each in dig(crd, "spec", "versions") or []}
        is_newer = name in self._plane.crds and not versions.issuperset(old["status"]["storedVersions"])
        if "deletionTimestamp" in old["metadata"] or (
            is_newer and not items_if_served(api, stored_kind(old))
        ):
            self._plane.uninstall(crd)
            timeouts.poll(
                lambda: not api.get(CRD, name),
                timeouts.CLEAN_UP,
                lambda: f"the CRD {name} is still being deleted, so it cannot be installed again",
            )

    def _sorted_out(self) -> Iterator[Json]:
        """The objects that are simply installed."""
        running = {(pod.kind, pod.workload) for pod in self._pods}
        for each in self._manifests:
            kind, name, clients = each["kind"], each["metadata"].get("name"), clients_in(each)
            if kind == CRD.name or certificates.is_for_cert_manager(each):
                continue
            if not self._plane.api.serves(each):
                self.left_out.append(f"left out the {kind} {name}: the cluster has no such kind")
            elif objection := self._plane.objection_to(each):
                self.left_out.append(f"left out the {kind} {name}: {objection}")
            elif kind in _NOT_RUN:
                self.left_out.append(f"left out the {kind} {name}: it is no controller")
            elif kind in CONTROLLER_KINDS:
                if (kind, name) not in running:
                    self.left_out.append(f"left out the {kind} {name}: it has no command")
                yield _without_pods(each)  # an operator may look up its own
            elif clients or kind in _CONFIGURATIONS:  # the operator may fill in an empty one
                if nowhere := [client for client in clients if self.routes.leads_nowhere(client)]:
                    self.left_out.append(f"left out what the {kind} {name} sends to a server that is not run")
                self.webhooks += [] if nowhere and nowhere == clients else [each]
            else:
                yield each

    def _install_namespaces(self, names: Collection[str]) -> None:
        given = {each["metadata"]["name"]: each for each in self._manifests if each["kind"] == NAMESPACE.name}
        for name in set(names) - self._namespaces:
            if name in given or not self._plane.api.get(NAMESPACE, name):
                self._install(given.get(name) or NAMESPACE.manifest(name))
            self._namespaces.add(name)

    def _install(self, written: Json, changed: Json | None = None) -> None:
        with blaming(written):
            self._plane.install(changed or written)

    def _uninstall(self, manifest: Json) -> None:
        with suppress(LastritesError):  # it has died with its control plane, whose own error says so
            self._plane.uninstall(manifest)

    def _each(self, action: Callable[[Json], None], manifests: Sequence[Json]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(action, manifests))


def _identity(manifest: Json) -> tuple[str, str, str]:
    return manifest["kind"], *name_and_namespace(manifest)


def _is_kept(manifest: Json) -> bool:
    return bool(dig(manifest, "metadata", "annotations", "helm.sh/resource-policy") == "keep")


def _without_pods(workload: Json) -> Json:
    workload = copy.deepcopy(workload)
    if workload["kind"] != "DaemonSet":
        workload["spec"]["replicas"] = 0
    elif pod := dig(workload, "spec", "template", "spec"):
        pod["nodeSelector"] = NO_NODE
    return workload
