"""etcd and Kubernetes' own programs as local processes."""

import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from lastrites import timeouts
from lastrites.environment.control_plane import Capability, ControlPlane, is_served, stored_kind
from lastrites.environment.embedded import flags
from lastrites.environment.embedded.programs import Programs
from lastrites.environment.setup import ClusterSetup
from lastrites.environment.simulated.hardware import Hardware
from lastrites.environment.simulated.kubelet import SimulatedKubelet
from lastrites.environment.simulated.simulator import Simulator
from lastrites.environment.simulated.storage import SimulatedStorage
from lastrites.errors import LastritesError
from lastrites.history.entries import Log
from lastrites.host.capacity import cores_for_a_server
from lastrites.host.files import write_private
from lastrites.host.keys import new_token
from lastrites.host.ports import on_free_port
from lastrites.host.process import Process
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import Connection, token_connection, write_kubeconfig
from lastrites.kube.kinds import CLUSTER_ROLE, CRD, Json, Kind, dig
from lastrites.names import CONTROLLER_MANAGER, MAIN_CLUSTER, SCHEDULER, SIMULATORS
from lastrites.proxy.egress import Egress

# The API server serves for a second before it even begins these, which is time enough to install CRDs.
_LATE_CHECKS = (
    "poststarthook/rbac/bootstrap-roles",
    "poststarthook/scheduling/bootstrap-system-priority-classes",
)
_LONG_AGO = "2000-01-01T00:00:00Z"
_FIRST_BACKOFF = 2  # seconds, after which an informer has come back from its first lost watch


class EmbeddedControlPlane(ControlPlane):
    capabilities = frozenset({Capability.SEE_EVERY_WRITE, Capability.CONTROL_KUBERNETES})
    builtin_actors = frozenset({CONTROLLER_MANAGER, SCHEDULER, *SIMULATORS})

    def __init__(self, name: str, folder: Path, programs: Programs, crds: Sequence[Json]) -> None:
        super().__init__(name, folder)
        self._programs, self._expected_crds = programs, crds
        self.processes: dict[str, Process] = {}
        self._controllers_are_ready = False
        self._last_watched: dict[Kind, float] = {}  # when the collector last followed each custom kind
        self._hardware: Hardware | None = None
        self._simulators: list[Simulator] = []

    def suits(self, setup: ClusterSetup) -> bool:
        return setup == self.setup

    def start(self) -> None:
        self._run("etcd", flags.etcd())
        self.egress = self._closing.enter_context(closing(Egress(self.folder)))
        self._connect(on_free_port(self._start_api_server))
        # If one is refused, its subject will try again and can say which file is to blame.
        with suppress(LastritesError):
            self.install_crds(self._expected_crds)
        self._await_api_server(self.api)
        if self.setup.full:
            self._start_nodes()

    def detach_volumes(self, namespace: str) -> None:
        if self._hardware and CONTROLLER_MANAGER in self.processes:
            self._hardware.detach_volumes(namespace)

    def restore(self) -> None:
        if self._hardware:
            if self._hardware.has_volumes_attached:
                self.stop_builtin_controllers()  # or it would attach them again, from memory
            self._hardware.restore()
            self.start_builtin_controllers()

    def check(self) -> None:
        for process in list(self.processes.values()):
            process.check()
        for simulator in self._simulators:
            simulator.check()
        super().check()

    def close(self) -> None:
        for simulator in self._simulators:
            simulator.close()
        for name in reversed(list(self.processes)):
            self._stop(name)
        super().close()

    def _expect_new_kinds(self) -> None:
        self.stop_builtin_controllers()  # a new collector takes a second

    def _await_served(self, crd: Json) -> None:
        super()._await_served(crd)
        self._backdate(crd["metadata"]["name"])

    def start_builtin_controllers(self) -> None:
        if CONTROLLER_MANAGER not in self.processes:
            self._controllers_are_ready = False
            user = f"system:{CONTROLLER_MANAGER}" if self.setup.full else ""
            arguments = flags.controller_manager(self.proxy.kubeconfig(CONTROLLER_MANAGER, user), self.setup)
            self._run(CONTROLLER_MANAGER, arguments, recorded=True)

    def stop_builtin_controllers(self) -> None:
        self._last_watched = {}
        self._stop(CONTROLLER_MANAGER)
        timeouts.poll(  # or its watches would pass for its successor's
            lambda: not self.proxy.watched_by(CONTROLLER_MANAGER),
            timeouts.REQUEST,
            lambda: f"the watches of {CONTROLLER_MANAGER} are still open",
        )

    def await_builtin_controllers(self) -> None:
        self.start_builtin_controllers()
        if self._controllers_are_ready:
            return
        custom = [stored_kind(crd) for crd in self.crds.values() if is_served(crd)]
        self._await_watches(CONTROLLER_MANAGER, {"configmaps", "jobs", *(each.plural for each in custom)})
        if self.setup.full:
            self._await_watches(SCHEDULER, {"pods", "nodes"})
            self.processes[CONTROLLER_MANAGER].wait_until(
                self._has_aggregated_roles, timeouts.CONTROL_PLANE_START, "fill in the default roles"
            )
        self._controllers_are_ready = True
        self._last_watched = dict.fromkeys(custom, time.monotonic())

    def kinds_lost_to_the_collector(self) -> list[str]:
        watched, now = self.proxy.watched_by(CONTROLLER_MANAGER), time.monotonic()
        self._last_watched |= {each: now for each in self._last_watched if each.plural in watched}
        lost = [each for each, then in self._last_watched.items() if now - then > _FIRST_BACKOFF]
        self._last_watched |= dict.fromkeys(lost, now)
        return (
            [each.name for each in lost] if lost and all(map(self._is_listable, self._last_watched)) else []
        )

    def _is_listable(self, kind: Kind) -> bool:
        """Not if it has been uninstalled, or its conversion webhook is down. No new collector would start."""
        try:
            version = self.api.request("GET", f"/apis/{kind.group}")["preferredVersion"]["groupVersion"]
            self.api.items(kind)
            with tolerating(404):
                self.api.items(replace(kind, api_version=version))
        except Refused:
            return False
        return True

    def _await_watches(self, name: str, needed: set[str]) -> None:
        self.processes[name].wait_until(
            lambda: needed <= self.proxy.watched_by(name), timeouts.CONTROL_PLANE_START, "start its watches"
        )

    def _has_aggregated_roles(self) -> bool:
        """A new controller manager's last writes: `view` goes into `edit`, and that into `admin`."""
        view, admin = (dig(self.api.get(CLUSTER_ROLE, name), "rules") or [] for name in ("view", "admin"))
        return bool(view) and all(rule in admin for rule in view)

    def _start_nodes(self) -> None:
        self.start_builtin_controllers()
        kubeconfig = self.proxy.kubeconfig(SCHEDULER, f"system:{SCHEDULER}")
        self._run(SCHEDULER, flags.scheduler(kubeconfig, self.setup), recorded=True)
        self._hardware = Hardware(self.api, self.version)
        for simulator in (SimulatedKubelet, SimulatedStorage):
            self._simulators.append(simulator(self.api, self.proxy))
        self.capabilities |= {Capability.RUN_PODS}

    def _start_api_server(self, port: int) -> Connection:
        self._stop("kube-apiserver")
        token, server = new_token(), f"https://127.0.0.1:{port}"
        self.authority.issue(self.folder)
        write_private(
            self.folder / f"{flags.FRONT_PROXY}.pem", b"".join(self.authority.certify(flags.FRONT_PROXY))
        )
        self.monitoring_token = new_token()
        write_private(
            self.folder / "tokens.csv",
            f"{token},lastrites,lastrites,system:masters\n"
            f"{self.monitoring_token},monitor,monitor,system:monitoring\n",
        )
        self.kubeconfig = write_kubeconfig(
            self.folder / "admin.kubeconfig", server, self.authority.bundle, token
        )
        arguments = flags.api_server(port, self._programs.etcd_version, self.setup)
        self._api_server = self._run("kube-apiserver", arguments)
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

    def _run(self, name: str, arguments: list[str], *, recorded: bool = False) -> Process:
        # etcd refuses to start if the environment repeats one of its flags.
        env = {key: value for key, value in os.environ.items() if not key.startswith("ETCD_")}
        # Only the API server has so much to do that more threads and more garbage save time.
        is_busy = name == "kube-apiserver"
        env["GOGC"], env["GOMAXPROCS"] = ("200", str(cores_for_a_server())) if is_busy else ("100", "1")
        env["NO_PROXY"] = "*"  # all that they call is on this machine, whatever name a Service gives it
        if os.uname().machine != "x86_64":
            env["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        self.processes[name] = Process(
            name if self.name == MAIN_CLUSTER else f"{name} ({self.name})",
            [self._programs.path(name), *arguments],
            cwd=self.folder,
            env=env,
            on_line=lambda line: self._log(name, line) if recorded else None,
        )
        return self.processes[name]

    def _log(self, name: str, line: str) -> None:
        if observer := self.proxy.observer:
            observer.record(Log(name, line))

    def _stop(self, name: str) -> None:
        if process := self.processes.pop(name, None):
            process.kill()
