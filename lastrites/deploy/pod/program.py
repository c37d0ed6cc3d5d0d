"""A local program in the place of a Deployment's container, with that Pod's identity and files."""

import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from lastrites import timeouts
from lastrites.deploy.pod import probe
from lastrites.deploy.pod.spec import Pod, Reference
from lastrites.deploy.pod.values import Values, expanded
from lastrites.deploy.pod.volumes import Volumes
from lastrites.deploy.program import LocalProgram
from lastrites.environment.control_plane import ControlPlane
from lastrites.history.entries import Write
from lastrites.host import sandbox
from lastrites.host.process import Process
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import SECRET, SERVICE_ACCOUNT, dig
from lastrites.kube.leases import LEASE
from lastrites.proxy.server import Caller, service_account_user
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Program

_TOKEN_SECONDS = 24 * 3600
_ELECTS = re.compile(r"--(leader-elect|enable-leader-election)(=true)?")


class PodProgram(LocalProgram):
    def __init__(self, program: Program, run: ScenarioRun, planes: Mapping[str, ControlPlane]) -> None:
        super().__init__(program, run, planes)
        assert program.deployment
        self.pod = Pod(program.deployment)
        self.user = service_account_user(self.pod.namespace, self.pod.account)
        self.served_ports: set[int] = set()  # those of its webhooks and APIs
        self.is_isolated = not sandbox.obstacle() and program.sandbox.open_ports is not True
        self._workspace, self._running = run.clusters.environment.workspace, ExitStack()
        self._network: sandbox.PrivateNetwork | None = None

    @property
    def limits(self) -> Iterator[str]:
        """How this differs from the container that it stands for."""
        name = self.pod.deployment
        if others := self.pod.other_containers:
            yield f"{name}: only the container {self.pod.container['name']} runs, not {', '.join(others)}"
        if dig(self.pod.container, "readinessProbe", "exec"):
            yield f"{name}: its readiness probe is a command in its image, and is not run"
        if reason := sandbox.obstacle():
            yield (
                f"{name} runs with no sandbox ({reason}). It has this machine's network and ports, no "
                "in-cluster configuration, no leader election, and its volumes only where its arguments or "
                "environment name them"
            )

    @property
    def missing(self) -> list[Reference]:
        """The Secrets and ConfigMaps without which a kubelet would not start it."""
        needed = (each for each in self.pod.references if not each.optional)
        return [each for each in needed if not self.plane.api.get(each.kind, each.name, self.pod.namespace)]

    def spawn(self, on_line: Callable[[str], object]) -> Process:
        self.release()
        timeouts.poll(lambda: not self.missing, timeouts.ASSERTION, lambda: lacks(self.pod, self.missing[0]))
        self._release_leases()
        return super().spawn(on_line)

    def is_ready(self) -> object:
        with suppress(OSError):
            for port in self.served_ports:
                self.connect(port).close()
            return probe.passes(self.pod, self.connect) and super().is_ready()
        return False

    def connect(self, port: int) -> socket.socket:
        if not self.is_isolated:
            return socket.create_connection(("127.0.0.1", port))
        if not (network := self._network):
            raise ConnectionRefusedError(f"{self.program.name} is not running")
        return network.connect(port)

    def release(self) -> None:
        self._network = None
        self._running.close()

    def _start(self, command: list[str], env: dict[str, str], on_line: Callable[[str], object]) -> Process:
        api, folder = self.plane.api, self._workspace.folder("pod")
        self._learn_secrets()
        account = {
            "token": self._token(),
            "ca.crt": self.plane.authority.pem,
            "namespace": self.pod.namespace.encode(),
        }
        volumes = self._running.enter_context(closing(Volumes(self.pod, api, folder, account)))
        own = Values(self.pod, api).environment()
        entry = len(self.program.command)
        command = [*command[:entry], *(expanded(each, own) for each in self.pod.arguments), *command[entry:]]
        # What the user declared, and the way to our cluster, count above the manifests.
        fixed = {*self.program.env, *self.more_env, "KUBECONFIG", "PATH", "NO_PROXY", "no_proxy"}
        env = env | {"HOSTNAME": self.pod.name} | {name: own[name] for name in own.keys() - fixed}
        if sandbox.obstacle():
            return self._start_plainly(command, env, volumes.mounts, on_line)

        port = urlsplit(self.plane.proxy.url).port or 0
        env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(port)}
        del env["TMPDIR"]  # its /tmp is its own, and programs look for their certificates there
        writable = [self.program.folder or Path.cwd(), Path.home(), self._workspace.path]
        wrapper = sandbox.wrapped(self.pod.name, volumes.mounts, writable, own_network=self.is_isolated)

        def spawn(before: list[str | Path]) -> Process:
            return Process(self.program.name, [*wrapper, *before, *command], env=env, on_line=on_line)

        if self.program.sandbox.open_ports is True:
            return spawn([])
        network = sandbox.PrivateNetwork(folder, {port, *self.program.sandbox.open_ports, *self.more_ports})
        process, self._network = self._running.enter_context(closing(network)).start(spawn), network
        return process

    def _start_plainly(
        self,
        command: list[str],
        env: dict[str, str],
        mounts: Mapping[Path, Path],
        on_line: Callable[[str], object],
    ) -> Process:
        """No path can be replaced, so the program is told where its volumes really are."""
        real = {str(path): str(source) for path, source in mounts.items() if path != Path("/tmp")}
        paths = "|".join(map(re.escape, sorted(real, key=len, reverse=True)))

        def moved(text: str) -> str:
            return re.sub(rf"(?<![^=,:])({paths})(?=$|[/,:])", lambda found: real[found[1]], text)

        env["TMPDIR"] = str(tmp := self._workspace.folder("tmp"))
        for path in sorted(map(Path, real)):
            if path.is_relative_to("/tmp") and not (link := tmp / path.relative_to("/tmp")).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(mounts[path])
        # A library finds the Lease's namespace in the account's folder, and cannot elect without it.
        program, *arguments = (
            f"--{found[1]}=false" if (found := _ELECTS.fullmatch(each)) else each for each in command
        )
        env |= {name: moved(value) for name, value in env.items() if name != "PATH"}
        return super()._start([program, *map(moved, arguments)], env, on_line)

    def _token(self) -> bytes:
        path = SERVICE_ACCOUNT.path(self.pod.namespace, self.pod.account, "token")
        token = self.plane.api.request("POST", path, {"spec": {"expirationSeconds": _TOKEN_SECONDS}})
        return self.plane.proxy.admit(Caller(self.program.name, self.user), token["status"]["token"]).encode()

    def _learn_secrets(self) -> None:
        for each in self.pod.references:
            if each.kind == SECRET and (found := self.plane.api.get(SECRET, each.name, self.pod.namespace)):
                self.run.redactor.learn(found)

    def _release_leases(self) -> None:
        """As a leader does that shuts down in good order, so that its successor need not wait."""
        run = self.run
        writes = (each for each in run.history.entries if isinstance(each, Write) and each.key.is_lease)
        leases = {(each.name, each.namespace) for each in writes if each.actor == self.program.name}
        # One that came with the manifests outlasts a scenario.
        for each in self.plane.api.items(LEASE, self.pod.namespace):
            if self.pod.name in (dig(each, "spec", "holderIdentity") or ""):
                leases.add((each["metadata"]["name"], self.pod.namespace))
        for name, namespace in leases:
            if namespace != run.clusters.recorder().namespace:
                with tolerating(404):
                    self.plane.api.patch(LEASE, name, {"spec": {"holderIdentity": ""}}, namespace)


def lacks(pod: Pod, reference: Reference) -> str:
    return (
        f"the Deployment {pod.deployment} needs the {reference.kind.name} {pod.namespace}/{reference.name}, "
        "which nothing creates. Add a file that has it to the manifests"
    )
