"""What the rest of the harness may ask of a control plane, whichever back end provides it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.history.history import Tap
from lastrites.host.keys import Authority
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import Connection
from lastrites.kube.kinds import CRD, Json, Kind, dig
from lastrites.proxy.server import Proxy

# On everything that the harness creates. Its value names the scenario, or is `set-up`.
OWNER_LABEL = "lastrites/owner"
SET_UP = "set-up"
NAMESPACE_PREFIX = "lastrites-"


class Plane(ABC):
    """One API server, with the proxy in front of it."""

    api: Api
    proxy: Proxy
    version: str
    kubeconfig: Path  # reaches the API server directly

    #: Every writer goes through the proxy, so the harness knows all that a namespace holds.
    sees_every_writer = False
    #: The address at which the API server reaches this machine.
    webhook_host = "127.0.0.1"
    #: Why it does not, once a subject has found that out.
    webhook_failure: LastritesError | None = None

    def __init__(self, place: str, folder: Path, tap: Tap) -> None:
        self.place, self.folder, self.tap = place, folder, tap
        self.authority = Authority()
        self._closing = ExitStack()

    @abstractmethod
    def start(self) -> None:
        """Bring the API server up, and call `_connect`."""

    @abstractmethod
    def start_builtin_controllers(self) -> None:
        """Begin whatever `await_builtin_controllers` will wait for, so that other start-up can overlap it."""

    @abstractmethod
    def await_builtin_controllers(self) -> None:
        """Return once the garbage collector follows every kind that `install_crds` has installed."""

    def await_collected(self, samples: Sequence[Json]) -> None:  # noqa: B027
        """Prove that a collector which was running before the CRDs came follows these objects' kinds."""

    def admit_fake_nodes(self) -> None:  # noqa: B027
        """Raise NotApplicable if fake Nodes could do harm here."""

    def admit_balancers(self) -> None:  # noqa: B027
        """Raise NotApplicable if a LoadBalancer Service could get a real balancer here."""

    def check(self) -> None:
        self.proxy.check()

    def close(self) -> None:
        self._closing.close()

    def _connect(self, connection: Connection) -> None:
        self.api = Api(connection)
        self._closing.callback(self.api.close)
        self.version = server_version(self.api)
        self.proxy = Proxy(self.place, connection, self.authority, self.folder)
        self._closing.callback(self.proxy.close)

    def install(self, manifest: Json) -> None:
        """Create or replace a cluster-wide object that a subject needs, such as its webhook configuration."""
        labels = {**manifest["metadata"].get("labels", {}), OWNER_LABEL: SET_UP}
        labelled = {**manifest, "metadata": {**manifest["metadata"], "labels": labels}}
        with tolerating(409):
            self.api.create(labelled)
            return
        old = self.api.get(self.api.kind_of(manifest), manifest["metadata"]["name"])
        labelled["metadata"]["resourceVersion"] = dig(old, "metadata", "resourceVersion")
        self.api.update(labelled)

    def uninstall(self, manifest: Json) -> None:
        with tolerating(404):
            self.api.delete(self.api.kind_of(manifest), manifest["metadata"]["name"])

    def install_crds(self, crds: Sequence[Json]) -> None:
        """Return once their kinds are served."""
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.install, crds))
        for crd in crds:
            self._await_served(crd)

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


def stored_kind(crd: Json) -> Kind:
    spec = crd["spec"]
    version = next(each["name"] for each in spec["versions"] if each["storage"])
    names = spec["names"]
    return Kind(f"{spec['group']}/{version}", names["kind"], names["plural"], spec["scope"] == "Namespaced")
