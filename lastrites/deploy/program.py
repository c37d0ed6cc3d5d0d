"""A subject's program as a plain local process, with its placeholders filled in."""

import os
import re
import threading
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from functools import cached_property, partial
from pathlib import Path

from lastrites.environment.control_plane import ControlPlane
from lastrites.host import loopback, toolchains
from lastrites.host.ports import free_port
from lastrites.host.process import Process
from lastrites.kube.api import tolerating
from lastrites.proxy.egress import is_loopback
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Build, Program

_PLACEHOLDER = re.compile(r"\{(kubeconfig(?::[\w-]+)?|namespace|port|tmp|certificates)\}")
_LOOPBACK = "127.0.0.1,localhost,kubernetes.default.svc"
_LEADS_TO_A_CLUSTER = re.compile(r"KUBECONFIG$|KUBERNETES_(SERVICE|MASTER|PORT)")


class LocalProgram:
    """`planes` are the subject's clusters that this run has, by name."""

    def __init__(
        self, program: Program, build: Build, run: ScenarioRun, planes: Mapping[str, ControlPlane]
    ) -> None:
        self.program, self.plane, self._planes = program, planes[program.cluster], planes
        self.run = run  # the latest scenario's, as it may outlast one
        self.more_env: Mapping[str, str] = {}
        self.more_ports: Collection[int] = ()
        self.more_flags: Sequence[str] = ()
        self.port = free_port()
        self.user = ""  # whose permissions it has; with none, an administrator's
        self._build, self._workspace = build, run.clusters.environment.workspace
        self._tmp, self._certificates = self._workspace.folder("tmp"), self._workspace.folder("certificates")
        self._lent: set[Path] = set()  # the files and folders that its placeholders name
        self.plane.authority.issue(self._certificates, self.plane.webhook_host)
        self._has_logged = threading.Event()

    def spawn(self, on_line: Callable[[str], object]) -> Process:
        self._has_logged.clear()

        def hear(line: str) -> None:
            if isinstance(self.program.ready, str) and self.program.ready in line:
                self._has_logged.set()
            on_line(line)

        return self._start(hear)

    def why_unready(self) -> str:
        """Empty once it is ready."""
        ready = self.program.ready
        if ready is None:  # of several programs, any may be the one that watches it
            is_ready = len(self._build.programs) > 1 or self.watches_the_sample
            return "" if is_ready else "it does not watch the sample's kind. If it polls, give --ready"
        if isinstance(ready, Set):
            unwatched = sorted(ready - self.plane.proxy.watched_by(self.program.name))
            return f"it does not watch {', '.join(unwatched)}" if unwatched else ""
        if isinstance(ready, str):
            return "" if self._has_logged.is_set() else f"it has not logged `{ready}`"
        try:
            return "" if ready() else "its `ready` function does not return true"
        except OSError as error:  # it may well call a port that is not open yet
            return f"its `ready` function fails: {error}"

    def metrics(self) -> str:
        """Only a network of its own shows which server is its."""
        return ""

    def release(self) -> None:
        """Give up what it had for its last start."""

    @property
    def watches_the_sample(self) -> bool:
        with tolerating(404):  # it is yet to make the CRD
            kinds = {self.plane.api.kind_of(each).plural for each in self.run.build.samples[-1:]}
            return kinds <= self.plane.proxy.watched_by(self.program.name)
        return False

    def _start(self, on_line: Callable[[str], object]) -> Process:
        # Clients unpack the kubeconfig's certificate into TMPDIR, and a killed one never removes it.
        env = self._inherited() | {"TMPDIR": str(self._tmp)} | self._declared() | self._way_to_the_cluster()
        return self._start_plainly([*self._entry(), *self._flags()], env, on_line)

    def _start_plainly(
        self, command: list[str], env: dict[str, str], on_line: Callable[[str], object]
    ) -> Process:
        env = {"HOME": str(self._home)} | env
        start = partial(
            Process, self.program.name, command, cwd=self.program.folder, env=env, on_line=on_line
        )
        is_called_from_afar = not self.user and not is_loopback(self.plane.webhook_host)
        is_open = is_called_from_afar or self.program.sandbox.open_ports is True
        return start() if is_open else loopback.confined(start)

    @cached_property
    def _home(self) -> Path:
        """So that no library finds the user's credentials in it by itself."""
        home = self._workspace.folder("home")
        for each in (*toolchains.IN_HOME, ".cache/go-build"):
            if (real := Path.home() / each).exists():
                (home / each).parent.mkdir(parents=True, exist_ok=True)
                (home / each).symlink_to(real)
        return home

    def _entry(self) -> list[str]:
        return self._words(self.program.command)

    def _flags(self) -> list[str]:
        return self._words([*self.more_flags, *self._build.flags])

    def _words(self, words: Sequence[str]) -> list[str]:
        """A word that names a cluster which this run lacks is left out."""
        return [self._filled(word) for word in words if self._planes.keys() >= _clusters_in(word)]

    def _inherited(self) -> dict[str, str]:
        return toolchains.variables() | {"PYTHONUNBUFFERED": "1"}

    def _declared(self) -> dict[str, str]:
        """What the user lets in or sets. None of it may lead to any cluster but ours."""
        named = (each for each in self.program.sandbox.variables if not _LEADS_TO_A_CLUSTER.match(each))
        env = {name: os.environ[name] for name in named if name in os.environ}
        env |= {name: self._filled(value) for name, value in {**self.program.env, **self.more_env}.items()}
        if "KUBECONFIG" in env:
            env |= self._way_to_the_cluster()
        if any(name.upper().endswith("_PROXY") for name in env):  # it must not catch the calls to the harness
            exempt = ",".join(filter(None, (env.get("NO_PROXY") or env.get("no_proxy"), _LOOPBACK)))
            env |= dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if exempt.startswith("*,") else exempt)
        return env

    def _way_to_the_cluster(self) -> dict[str, str]:
        return {"KUBECONFIG": self._filled("{kubeconfig}")}

    def _filled(self, text: str) -> str:
        def fill(found: re.Match[str]) -> str:
            if isinstance(value := self._value(found[1]), Path):
                self._lent.add(value)
            return str(value)

        return _PLACEHOLDER.sub(fill, text)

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
