"""etcd, kube-apiserver and kube-controller-manager as local processes."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from lastrites import timeouts
from lastrites.backends.backend import Backend
from lastrites.backends.plane import Plane, stored_kind
from lastrites.errors import LastritesError
from lastrites.history.entries import Log
from lastrites.history.history import Tap
from lastrites.host import conda
from lastrites.host.files import write_private
from lastrites.host.keys import new_token
from lastrites.host.ports import on_free_port
from lastrites.host.process import Process
from lastrites.host.workspace import Workspace
from lastrites.kube.api import Api, tolerating
from lastrites.kube.connection import Connection, token_connection, write_kubeconfig
from lastrites.kube.kinds import CRD, Json
from lastrites.subject import Footprint

DEFAULT_KUBERNETES = "1.34"
CONTROLLER_MANAGER = "kube-controller-manager"

# etcd takes "host:port" as the name of a socket in its working folder, which only this user can enter.
_ETCD_CLIENTS, _ETCD_PEERS = "unix://clients:0", "unix://peers:0"
# The API server serves for a second before it even begins these, which is time enough to install CRDs.
_LATE_CHECKS = (
    "poststarthook/rbac/bootstrap-roles",
    "poststarthook/scheduling/bootstrap-system-priority-classes",
)
_LONG_AGO = "2000-01-01T00:00:00Z"


@dataclass(frozen=True)
class Programs:
    etcd: conda.Package
    server: conda.Package

    @classmethod
    def fetch(cls, kubernetes: str | None = None) -> "Programs":
        server = conda.install("kubernetes-server", kubernetes or DEFAULT_KUBERNETES)
        return cls(conda.install("etcd"), server)


class Embedded(Backend):
    def prepare(self) -> str:
        self._programs = Programs.fetch(self.settings.kubernetes)
        return self._programs.server.version

    def open(self, footprints: Mapping[str, Mapping[str, Footprint]], workspace: Workspace) -> None:
        self._footprints = footprints

    def plane(self, place: str, folder: Path, tap: Tap) -> Plane:
        installs = [each for subject in self._footprints.get(place, {}).values() for each in subject.installs]
        crds = {each["metadata"]["name"]: each for each in installs if each["kind"] == CRD.name}
        return EmbeddedPlane(place, folder, tap, self._programs, list(crds.values()))


class EmbeddedPlane(Plane):
    sees_every_writer = True

    def __init__(self, place: str, folder: Path, tap: Tap, programs: Programs, crds: Sequence[Json]) -> None:
        super().__init__(place, folder, tap)
        self._programs, self._expected_crds = programs, crds
        self.processes: dict[str, Process] = {}
        self._crds: dict[str, Json] = {}
        self._collector_is_ready = False

    def start(self) -> None:
        self._run("etcd", self._programs.etcd, _etcd_flags())
        self._connect(on_free_port(self._start_api_server))
        # If one is refused, its subject will try again and can say which file is to blame.
        with suppress(LastritesError):
            self.install_crds(self._expected_crds)
        self._await_api_server(self.api)

    def check(self) -> None:
        for process in list(self.processes.values()):
            process.check()
        super().check()

    def close(self) -> None:
        for name in reversed(list(self.processes)):
            self._stop(name)
        super().close()

    def install_crds(self, crds: Sequence[Json]) -> None:
        new = [crd for crd in crds if self._crds.get(crd["metadata"]["name"]) != crd]
        if not new:
            return
        # A running collector would take up to 30 s to notice them; a new one takes one.
        self._stop(CONTROLLER_MANAGER)
        super().install_crds(new)
        named = {crd["metadata"]["name"]: crd for crd in new}
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._backdate, named))
        self._crds |= named

    def start_builtin_controllers(self) -> None:
        if CONTROLLER_MANAGER not in self.processes:
            self._collector_is_ready = False
            flags = _controller_manager_flags(self.proxy.kubeconfig(CONTROLLER_MANAGER))
            self._run(CONTROLLER_MANAGER, self._programs.server, flags, recorded=True)

    def await_builtin_controllers(self) -> None:
        self.start_builtin_controllers()
        if not self._collector_is_ready:
            needed = {"configmaps", "jobs", *(stored_kind(crd).plural for crd in self._crds.values())}
            self.processes[CONTROLLER_MANAGER].wait_until(
                lambda: needed <= self.proxy.watched_by(CONTROLLER_MANAGER),
                timeouts.CONTROL_PLANE_START,
                "start its watches",
            )
            self._collector_is_ready = True

    def _start_api_server(self, port: int) -> Connection:
        self._stop("kube-apiserver")
        token, server = new_token(), f"https://127.0.0.1:{port}"
        self.authority.issue(self.folder)
        write_private(self.folder / "tokens.csv", f"{token},lastrites,lastrites,system:masters\n")
        self.kubeconfig = write_kubeconfig(
            self.folder / "admin.kubeconfig", server, self.authority.bundle, token
        )
        self._api_server = self._run("kube-apiserver", self._programs.server, _api_server_flags(port))
        connection = token_connection(server, self.authority.bundle, token)
        with closing(Api(connection)) as probe:
            self._await_api_server(probe, apart_from=_LATE_CHECKS)
        return connection

    def _await_api_server(self, api: Api, apart_from: Sequence[str] = ()) -> None:
        def ready() -> bool:
            self.processes["etcd"].check()
            return api.is_ready(apart_from)

        self._api_server.wait_until(ready, timeouts.CONTROL_PLANE_START, "become ready")

    def _backdate(self, name: str) -> None:
        """Creates stall for 5 s after a CRD is established, for other API servers' sake. There are none."""

        def backdated() -> bool:
            crd = self.api.request("GET", CRD.path(name=name))
            for condition in crd["status"]["conditions"]:
                condition["lastTransitionTime"] = _LONG_AGO
            with tolerating(409):
                return bool(self.api.update(crd, "status"))
            return False

        timeouts.poll(backdated, timeouts.REQUEST, lambda: f"the status of the CRD {name} keeps changing")

    def _run(self, name: str, package: conda.Package, flags: list[str], *, recorded: bool = False) -> Process:
        # etcd refuses to start if the environment repeats one of its flags.
        env = {key: value for key, value in os.environ.items() if not key.startswith("ETCD_")}
        env["GOGC"] = "200"  # the API server spends less time collecting, and still fits the memory target
        if os.uname().machine != "x86_64":
            env["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        self.processes[name] = Process(
            name if self.place == "cluster" else f"{name} ({self.place})",
            [package.program(name), *flags],
            cwd=self.folder,
            env=env,
            on_line=lambda line: self.tap.record(Log(name, line)) if recorded else None,
        )
        return self.processes[name]

    def _stop(self, name: str) -> None:
        if process := self.processes.pop(name, None):
            process.kill()


def _etcd_flags() -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={_ETCD_CLIENTS}",
        f"--advertise-client-urls={_ETCD_CLIENTS}",
        f"--listen-peer-urls={_ETCD_PEERS}",
        f"--initial-advertise-peer-urls={_ETCD_PEERS}",
        f"--initial-cluster=default={_ETCD_PEERS}",
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--unsafe-no-fsync",
        "--enable-grpc-gateway=false",  # it would dial its own socket through HTTPS_PROXY
    ]


def _api_server_flags(port: int) -> list[str]:
    return [
        f"--etcd-servers={_ETCD_CLIENTS}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=tls.key",
        "--service-account-signing-key-file=tls.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--endpoint-reconciler-type=none",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ]


def _controller_manager_flags(kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        "--controllers=garbagecollector,namespace,serviceaccount,job",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ]
