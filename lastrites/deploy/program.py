"""A subject's program as a plain local process, with its placeholders filled in."""

import os
import re
import threading
from collections.abc import Callable, Collection, Mapping, Sequence, Set

from lastrites.environment.control_plane import ControlPlane
from lastrites.host.ports import free_port
from lastrites.host.process import Process
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Program

_PLACEHOLDER = re.compile(r"\{(kubeconfig(?::[\w-]+)?|namespace|port|tmp|certificates)\}")
_LOOPBACK = "127.0.0.1,localhost"


class LocalProgram:
    """`planes` are the subject's clusters that this run has, by name."""

    def __init__(self, program: Program, run: ScenarioRun, planes: Mapping[str, ControlPlane]) -> None:
        self.program, self.plane, self._planes = program, planes[program.cluster], planes
        self.run = run  # the latest scenario's, as it may outlast one
        self.more_env: Mapping[str, str] = {}
        self.more_ports: Collection[int] = ()
        self.more_flags: Sequence[str] = ()
        self.port = free_port()
        self.user = ""  # whose permissions it has; with none, an administrator's
        self._build, workspace = run.build, run.clusters.environment.workspace
        self._tmp, self._certificates = workspace.folder("tmp"), workspace.folder("certificates")
        self.plane.authority.issue(self._certificates, self.plane.webhook_host)
        self._has_logged = threading.Event()

    def spawn(self, on_line: Callable[[str], object]) -> Process:
        self._has_logged.clear()

        def hear(line: str) -> None:
            if isinstance(self.program.ready, str) and self.program.ready in line:
                self._has_logged.set()
            on_line(line)

        return self._start(self._command(), self._environment(), hear)

    def is_ready(self) -> object:
        ready = self.program.ready
        if ready is None:  # of several programs, any may be the one that watches it
            return len(self._build.programs) > 1 or self.watches_the_sample
        if isinstance(ready, Set):
            return ready <= self.plane.proxy.watched_by(self.program.name)
        return self._has_logged.is_set() if isinstance(ready, str) else ready()

    @property
    def watches_the_sample(self) -> bool:
        kinds = {self.plane.api.kind_of(each).plural for each in self.run.build.samples[-1:]}
        return kinds <= self.plane.proxy.watched_by(self.program.name)

    def _start(self, command: list[str], env: dict[str, str], on_line: Callable[[str], object]) -> Process:
        return Process(self.program.name, command, cwd=self.program.folder, env=env, on_line=on_line)

    def _command(self) -> list[str]:
        """A word that names a cluster which this run lacks is left out."""
        words = [*self.program.command, *self.more_flags, *self._build.flags]
        return [self._filled(word) for word in words if self._planes.keys() >= _clusters_in(word)]

    def _environment(self) -> dict[str, str]:
        # Nothing that the subject inherits may lead it to any cluster but ours.
        env = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
        # Clients unpack the kubeconfig's certificate into TMPDIR, and a killed one never removes it.
        own = {"TMPDIR": "{tmp}", "PYTHONUNBUFFERED": "1", **self.program.env, **self.more_env}
        env |= {name: self._filled(value) for name, value in (own | {"KUBECONFIG": "{kubeconfig}"}).items()}
        # A proxy for the outside must not catch the subject's calls to the harness.
        exempt = ",".join(filter(None, (env.get("NO_PROXY") or env.get("no_proxy"), _LOOPBACK)))
        return env | dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if exempt.startswith("*,") else exempt)

    def _filled(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: str(self._value(found[1])), text)

    def _value(self, placeholder: str) -> object:
        match placeholder.split(":"):
            case ["kubeconfig", *named]:
                return (self._planes[named[0]] if named else self.plane).proxy.kubeconfig(
                    self.program.name, self.user
                )
            case ["namespace"]:
                return self.run.clusters.recorder(self.plane.name).namespace
        return {"port": self.port, "tmp": self._tmp, "certificates": self._certificates}[placeholder]


def _clusters_in(word: str) -> set[str]:
    return {each.partition(":")[2] for each in _PLACEHOLDER.findall(word)} - {""}
