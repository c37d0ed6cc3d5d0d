"""What the rest of the harness may ask of a control plane, whichever back end provides it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from enum import Enum, auto
from pathlib import Path

from lastrites import timeouts
from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError, NotApplicable
from lastrites.host.keys import Authority
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import Connection
from lastrites.kube.kinds import CRD, NODE, Json, Kind, dig, name_and_namespace
from lastrites.kube.removal import remove_by_force
from lastrites.names import OWNER_LABEL, SET_UP
from lastrites.proxy.server import Proxy


class Capability(Enum):
    """What a scenario can count on in one cluster and not in another."""

    SEE_EVERY_WRITE = auto()  # the built-in controllers go through the proxy too
    RUN_PODS = auto()  # every default controller, the scheduler and kubelets are there
    CONTROL_KUBERNETES = auto()  # lastrites starts its programs, and simulates any Nodes and storage


class ControlPlane(ABC):
    """One API server, with the proxy in front of it."""

    api: Api
    proxy: Proxy
    version: str
    kubeconfig: Path  # reaches the API server directly

    capabilities: frozenset[Capability] = frozenset({Capability.RUN_PODS})
    #: The names under which the proxy records Kubernetes' own controllers.
    builtin_actors: frozenset[str] = frozenset()
    #: The address at which the API server reaches this machine.
    webhook_host = "127.0.0.1"
    #: Why it does not, once a subject has found that out.
    webhook_failure: LastritesError | None = None
    #: It can read metrics and nothing else, so a subject may be shown it.
    monitoring_token = ""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self.crds: dict[str, Json] = {}  # the subjects', by name
        self.setup = ClusterSetup()  # can be replaced until `start`
        self.authority = Authority()
        self._closing = ExitStack()

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities

    def require(self, capability: Capability, in_order_to: str) -> None:
        if not self.can(capability):
            raise NotApplicable(f"it must {in_order_to}, and lastrites did not start this cluster's programs")

    def admit_setup(self, setup: ClusterSetup) -> None:
        """Raise NotApplicable if this cluster cannot be what the scenario asks for."""
        if setup.has_flags:
            self.require(Capability.CONTROL_KUBERNETES, "set the control plane's flags")
        if setup.full and not self.api.items(NODE):
            raise NotApplicable("its Pods must run, and this cluster has no Nodes")

    @abstractmethod
    def start(self) -> None:
        """Bring the API server up, and call `_connect`."""

    @abstractmethod
    def start_builtin_controllers(self) -> None:
        """Begin whatever `await_builtin_controllers` will wait for, so that other start-up can overlap it."""

    @abstractmethod
    def await_builtin_controllers(self) -> None:
        """Return once the garbage collector follows the kind of each of `crds`."""

    def kinds_lost_to_the_collector(self) -> list[str]:
        """Those that it has not watched for a while, and that a new collector would, where we can tell."""
        return []

    def stop_builtin_controllers(self) -> None:
        self.require(Capability.CONTROL_KUBERNETES, "stop the controller manager")

    def suits(self, setup: ClusterSetup) -> bool:
        """False if a new control plane would suit it better."""
        return True

    def detach_volumes(self, namespace: str) -> None:  # noqa: B027
        """Called before the content of a terminating namespace is removed by force."""

    def restore(self) -> None:  # noqa: B027
        """Between scenarios: undo what the last one did to the cluster itself."""

    def await_collected(self, samples: Sequence[Json]) -> None:  # noqa: B027
        """Prove that a collector which was running before the CRDs came follows these objects' kinds."""

    def admit_fake_nodes(self) -> None:  # noqa: B027
        """Raise NotApplicable if fake Nodes could do harm here."""

    def admit_balancers(self) -> None:  # noqa: B027
        """Raise NotApplicable if a LoadBalancer Service could get a real balancer here."""

    def may_remove(self, found: Json) -> bool:
        """Whether it is ours, with all that it holds. In a cluster that we started, everything is."""
        return True

    def objection_to(self, manifest: Json) -> str | None:
        """Why this part of a subject's manifests must be left out here."""
        return None

    def check_routes(self) -> None:  # noqa: B027
        """Raise if the subject has asked to be called in a way that cannot be arranged here."""

    def check(self) -> None:
        self.proxy.check()

    def close(self) -> None:
        self._closing.close()

    def _connect(self, connection: Connection, api: Api | None = None) -> None:
        self.api = api or Api(connection)
        self._closing.callback(self.api.close)
        self.version = server_version(self.api)
        self.proxy = Proxy(self.name, connection, self.authority, self.folder)
        self._closing.callback(self.proxy.close)

    def install(self, manifest: Json) -> None:
        """Create or replace an object that a subject needs, such as its webhook configuration."""
        labels = {**(manifest["metadata"].get("labels") or {}), OWNER_LABEL: SET_UP}
        labelled = {**manifest, "metadata": {**manifest["metadata"], "labels": labels}}
        if self.api.kind_of(manifest).namespaced:
            labelled["metadata"]["namespace"] = name_and_namespace(manifest)[1]
        with tolerating(409):
            self.api.create(labelled)
            return
        old = self.api.get(self.api.kind_of(manifest), *name_and_namespace(manifest))
        if old and "deletionTimestamp" in old["metadata"] and old["metadata"].get("finalizers"):
            # An uninstallation has left it hanging, and an update would only let it go.
            remove_by_force(self.api, self.api.kind_of(manifest), old)
            self.api.create(labelled)
            return
        labelled["metadata"]["resourceVersion"] = dig(old, "metadata", "resourceVersion")
        self.api.update(labelled)

    def uninstall(self, manifest: Json) -> None:
        with tolerating(404):
            self.api.delete(self.api.kind_of(manifest), *name_and_namespace(manifest))

    def has_installed(self, crd: Json) -> bool:
        return self.crds.get(crd["metadata"]["name"]) == crd

    def install_crds(self, crds: Sequence[Json]) -> None:
        """Return once their kinds are served."""
        if new := [crd for crd in crds if not self.has_installed(crd)]:
            self._expect_new_kinds()
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(self.install, new))
            self.adopt_crds(new)

    def adopt_crds(self, crds: Sequence[Json]) -> None:
        """The same for those that are there already, as a subject or its hook has made them."""
        self._expect_new_kinds()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._await_served, filter(is_served, crds)))
        self.crds |= {crd["metadata"]["name"]: crd for crd in crds}

    def readable_as(self, kind: Kind) -> Kind:
        """The kind in a version that needs no conversion webhook, as that may be down."""
        crd = self.crds.get(f"{kind.plural}.{kind.group}")
        return stored_kind(crd) if crd and dig(crd, "spec", "conversion", "strategy") == "Webhook" else kind

    @abstractmethod
    def _expect_new_kinds(self) -> None:
        """The garbage collector takes up to 30 s to notice them."""

    def _await_served(self, crd: Json) -> None:
        kind = stored_kind(crd)

        def served() -> bool:
            try:
                self.api.find_kind(kind.api_version, kind.name)
                self.api.request("GET", kind.path(), query={"limit": "1"})
            except Refused:
                return False
            return True

        def complaint() -> str:
            conditions = dig(self.api.get(CRD, crd["metadata"]["name"]), "status", "conditions") or []
            reasons = "; ".join(each["message"] for each in conditions if each["status"] != "True")
            return f"the CRD {crd['metadata']['name']} is still not served: {reasons or 'no reason given'}"

        timeouts.poll(served, timeouts.CONTROLLER_START, complaint)


def server_version(api: Api) -> str:
    said: str = api.request("GET", "/version")["gitVersion"]
    found = re.search(r"\d+\.\d+\.\d+", said)
    return found[0] if found else said


def is_served(crd: Json) -> bool:
    """An operator may ship a retired kind with every version turned off."""
    return any(each.get("served") for each in crd["spec"]["versions"])


def stored_kind(crd: Json) -> Kind:
    """In its storage version, unless only others are served."""
    spec = crd["spec"]
    version = max(spec["versions"], key=lambda each: (bool(each.get("served")), bool(each.get("storage"))))[
        "name"
    ]
    names = spec["names"]
    return Kind(f"{spec['group']}/{version}", names["kind"], names["plural"], spec["scope"] == "Namespaced")
