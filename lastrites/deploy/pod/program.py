"""A subject's program in its Pod, with that Pod's identity, its volumes and its other containers."""

import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from lastrites import timeouts
from lastrites.deploy.images.layers import unpacked
from lastrites.deploy.pod import arguments, containers, identity, probe, unsandboxed
from lastrites.deploy.pod.images import Images
from lastrites.deploy.pod.network import PodNetwork
from lastrites.deploy.pod.spec import Pod, Reference, lacks
from lastrites.deploy.pod.values import Values
from lastrites.deploy.pod.volumes import Volumes
from lastrites.deploy.program import LocalProgram
from lastrites.environment.control_plane import ControlPlane
from lastrites.host.process import Failed, Process
from lastrites.host.sandbox import machine
from lastrites.host.sandbox.container import Container
from lastrites.kube.kinds import POD, SECRET, Json, Kind, dig
from lastrites.proxy.callers import service_account_user
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Build, Program

OnLine = Callable[[str], object]

_REVIEWS = (
    Kind("authentication.k8s.io/v1", "TokenReview", "tokenreviews", namespaced=False),
    Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", namespaced=False),
)


def _unheard(line: str) -> None:
    """A failure quotes the end of the log in any case."""


class PodProgram(LocalProgram):
    """Each start is a new Pod. With no command, the controller's container runs from its image too."""

    def __init__(
        self, program: Program, build: Build, run: ScenarioRun, planes: Mapping[str, ControlPlane]
    ) -> None:
        super().__init__(program, build, run, planes)
        assert program.deployment
        self._images = Images.of(program, Pod(program.deployment))
        self.pod = Pod(program.deployment).without(self._images.left_out)
        self.user = service_account_user(self.pod.namespace, self.pod.account)
        self.served_ports: set[int] = set()  # those of its webhooks and APIs
        self.is_isolated = program.sandbox.enabled and program.sandbox.open_ports is not True
        self._running = ExitStack()
        self._network: PodNetwork | None = None

    @property
    def limits(self) -> Iterator[str]:
        """How this differs from the Pod that it stands for."""
        name, spec, project = self.pod.workload, self.pod.container, self.program.folder or Path.cwd()
        for container, reason in self._images.left_out.items():
            yield f"{name}: left out the container {container}: {reason}"
        if any(dig(each, "readinessProbe", "exec") for each in self.pod.containers):
            yield f"{name}: a readiness probe that is a command is not run"
        if not self.program.command:
            return
        if len(self.pod.spec["containers"]) > 1:
            yield f"{name}: the command runs as the container {spec['name']}"
        if dropped := self._arguments({}).dropped:
            yield f"{name}: the command is not given this part of the container's: {' '.join(dropped)}"
        if not self.program.sandbox.enabled:
            yield (
                f"{name} runs with no sandbox. It has this machine's files and network, no in-cluster "
                "configuration, no leader election, and its volumes only where its arguments or environment "
                "name them"
            )
        elif machine.is_shared(project):
            yield f"{name}: {project} is more than a project, so it sees only its own code"

    @property
    def missing(self) -> list[Reference]:
        """The Secrets and ConfigMaps without which a kubelet would not start all of it."""
        return self._missing(*self.pod.every_container)

    def spawn(self, on_line: OnLine) -> Process:
        self.release()
        identity.release_leases(self.pod, self.plane, self.program.name, self.run)
        return super().spawn(on_line)

    def run_to_end(self) -> None:
        """For a Job's Pod."""
        with ExitStack() as at_its_end:
            at_its_end.callback(self.release)
            self._open(_unheard)
            for process in [self._launch(each, _unheard) for each in self.pod.containers]:
                self._await_success(process)

    def why_unready(self) -> str:
        for port in sorted(self.served_ports):
            try:
                self.connect(port).close()
            except OSError:
                return f"nothing listens on its port {port}, where its manifests have a webhook or an API"
        for each in self.pod.every_container:
            if not probe.passes(self.pod, each.get("readinessProbe"), self.connect):
                return f"the readiness probe of its container {each['name']} fails"
        return super().why_unready()

    def read_labels(self) -> Json:
        """Its Pod object has some that the template lacks: ours, and any that the program gives it."""
        return dig(self.plane.api.get(POD, self.pod.name, self.pod.namespace), "metadata", "labels") or {}

    def metrics(self) -> str:
        return self._scraper.read(self.connect) if self.is_isolated else ""

    @cached_property
    def _scraper(self) -> probe.Scraper:
        spec = self.pod.container
        flags = [
            *(spec.get("command") or []),
            *(spec.get("args") or []),
            *self.program.command,
            *self._build.flags,
        ]
        # One that may not have the token reviewed would log an error each time.
        can_review = all(identity.may_create(self.pod, self.plane, each) for each in _REVIEWS)
        return probe.Scraper(self.pod, list(map(str, flags)), self.plane.monitoring_token * can_review)

    def connect(self, port: int) -> socket.socket:
        if not self.is_isolated:
            return socket.create_connection(("127.0.0.1", port))
        if not (network := self._network):
            raise ConnectionRefusedError(f"{self.program.name} is not running")
        return network.private.connect(port)

    def release(self) -> None:
        self._network = None
        self._running.close()

    def _start(self, on_line: OnLine) -> Process:
        with ExitStack() as on_failure:
            on_failure.callback(self.release)
            sidecars = self._open(on_line)
            started = {each["name"]: self._launch(each, on_line) for each in self.pod.containers}
            on_failure.pop_all()
        controller = started.pop(self.pod.container["name"])
        controller.sidecars = [*sidecars, *started.values()]
        return controller

    def _open(self, on_line: OnLine) -> list[Process]:
        """The Pod up to its last init container. Returns those that keep running."""
        scratch = tempfile.TemporaryDirectory(
            prefix="pod-", dir=self._workspace.path, ignore_cleanup_errors=True
        )
        self._folder = Path(self._running.enter_context(scratch))
        account = identity.account_files(self.pod, self.plane, self.program.name)
        volumes = Volumes(self.pod, self.plane.api, self._folder / "volumes", account)
        self._volumes = self._running.enter_context(closing(volumes))
        if self.is_isolated and (ports := self.program.sandbox.open_ports) is not True:
            ports, outside = {*ports, *self.more_ports}, self.program.sandbox.outside
            network = PodNetwork(self.pod, self.plane, ports, outside, lambda: self.run)
            self._network = self._running.enter_context(closing(network))
        sidecars = []
        for spec in self.pod.init_containers:
            process = self._launch(spec, on_line)
            if spec.get("restartPolicy") == "Always":
                sidecars.append(process)
                self._await_start(process, spec)
            else:
                self._await_success(process)
        return sidecars

    def _await_start(self, process: Process, spec: Json) -> None:
        process.wait_until(
            lambda: probe.passes(self.pod, spec.get("startupProbe"), self.connect),
            timeouts.CONTROLLER_START,
            "pass its startup probe",
        )

    def _await_success(self, process: Process) -> None:
        timeouts.poll(
            lambda: not process.running,
            timeouts.CONTROLLER_START,
            lambda: f"{process.name} has not ended. {process.tail()}",
            idle=lambda: self.run.liveness.activity.silence,
        )
        if code := process.wait():
            raise Failed(f"{process.name} failed (exit code {code}). {process.tail()}")

    def _launch(self, spec: Json, on_line: OnLine) -> Process:
        timeouts.poll(
            lambda: not self._missing(spec),
            timeouts.ASSERTION,
            lambda: lacks(self.pod, self._missing(spec)[0]),
        )
        for each in self.pod.references_of(spec):
            if each.kind == SECRET and (found := self.plane.api.get(SECRET, each.name, self.pod.namespace)):
                self.run.redactor.learn(found)
        self._volumes.refresh()
        scratch = Path(tempfile.mkdtemp(dir=self._folder))
        own = {"HOSTNAME": self.pod.name} | Values(self.pod, self.plane.api).environment(spec)
        if not self.program.sandbox.enabled:
            env = (
                self._inherited() | self._on_this_machine(own) | self._declared() | self._way_to_the_cluster()
            )
            mounts = {each.path: each.source for each in self._volumes.mounts(spec, own)}
            return self._start_plainly(
                *unsandboxed.adapted(self._own_command(own), env, mounts, scratch), on_line
            )
        is_controller = spec is self.pod.container
        role = "init container" if spec in self.pod.init_containers else "container"
        name = self.program.name if is_controller else f"the {role} {spec['name']} of {self.pod.title}"
        hear = on_line if is_controller else lambda line: on_line(f"[{spec['name']}] {line}")
        network = self._network.private if self._network else None
        process = self._container(spec, own, scratch).start(name, self.pod.name, network, scratch, hear)
        self._running.callback(process.kill)
        return process

    def _container(self, spec: Json, own: dict[str, str], scratch: Path) -> Container:
        image, is_controller = self._images.by_container.get(spec["name"]), spec is self.pod.container
        port = str(urlsplit(self.plane.proxy.url).port)
        ours = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": port}
        ours |= (self._network.variables if self._network else {}) | self._declared()
        if image and not (is_controller and self.program.command):
            root = unpacked(image, self._workspace.path)
            container = containers.from_image(self.pod, spec, image, root, own, scratch)
            container.command = [*container.command, *(self._flags() if is_controller else ())]
            container.env = {"PYTHONUNBUFFERED": "1", **container.env, **ours}
            for path in self.program.sandbox.paths:
                container.files.lend(path)
        else:
            env = self._inherited() | self._on_this_machine(own) | ours
            credentials = [each.kubeconfig for each in self._planes.values()]
            container = containers.from_machine(
                self.program, self._own_command(own), env, credentials, scratch
            )
        for mount in self._volumes.mounts(spec, own):
            container.files.mount(mount.path, mount.source, writable=mount.writable)
        for path in self._lent:
            container.files.mount(path, path)
        for path, content in (self._network.files if self._network else machine.names()).items():
            container.files.add_file(path, content)
        if image and is_controller and self.program.command:
            containers.add_image(container.files, unpacked(image, self._workspace.path))
        return container

    def _own_command(self, own: Mapping[str, str]) -> list[str]:
        return [*self._entry(), *self._arguments(own).kept, *self._flags()]

    def _arguments(self, own: Mapping[str, str]) -> arguments.Arguments:
        command, args = (containers.words(self.pod.container, each, own) for each in ("command", "args"))
        return arguments.after(self.program.command, command, args)

    def _on_this_machine(self, own: Mapping[str, str]) -> dict[str, str]:
        """The container's PATH is about its image."""
        return {name: value for name, value in own.items() if name != "PATH"}

    def _missing(self, *specs: Json) -> list[Reference]:
        needed = (each for each in self.pod.references_of(*specs) if not each.optional)
        return [each for each in needed if not self.plane.api.get(each.kind, each.name, self.pod.namespace)]
