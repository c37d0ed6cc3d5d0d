"""One of a subject's processes, which a scenario can stop and start."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lastrites import timeouts
from lastrites.history.entries import Log, Note
from lastrites.history.history import Tap
from lastrites.host.process import Process
from lastrites.scenario.conditions import Condition, occurred
from lastrites.scenario.objects import Object
from lastrites.scenario.stage import Stage


class Controller:
    """It may outlast a scenario. With no command, it stands for one that is installed in the cluster."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        tap: Tap,
        *,
        ready: Callable[[], object],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.name, self.command = name, command
        self._tap, self._ready, self._env, self._cwd = tap, ready, env or {}, cwd
        self._process: Process | None = None

    @property
    def running(self) -> bool:
        return not self.command or (self._process is not None and self._process.running)

    def launch(self) -> None:
        """Join the running scenario, and start the process if need be without waiting for it."""
        stage = Stage.current()
        if self not in stage.controllers:
            stage.controllers.append(self)
        if not self.running:
            self.kill()
            stage.act(Note(f"started {self.name}"))
            # Nothing that the subject inherits may lead it to any cluster but ours.
            ambient = {
                name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")
            }
            self._process = Process(
                self.name,
                self.command,
                cwd=self._cwd,
                env={**ambient, "KUBECONFIG": os.devnull, **self._env},
                on_line=lambda line: self._tap.record(Log(self.name, line)),
            )

    def await_ready(self) -> None:
        if self._process:
            stage = Stage.current()

            def ready() -> object:
                stage.check()
                return self._ready()

            self._process.wait_until(ready, timeouts.CONTROLLER_START, "become ready")

    def start(self) -> None:
        self.launch()
        self.await_ready()

    def stop(self) -> None:
        """Kill it, as a lost Node would."""
        stage = Stage.current()
        stage.needs_own_subject(f"stop {self.name}")
        self.check()
        self.kill()
        stage.act(Note(f"stopped {self.name}"))
        # Otherwise the dead process's watches would pass for its successor's.
        proxies = [cluster.plane.proxy for cluster in stage.clusters.values()]
        stage.wait(
            lambda: not any(each.watched_by(self.name) for each in proxies), timeouts.scaled(timeouts.REQUEST)
        )

    def restart(self) -> None:
        self.stop()
        self.start()

    def logged(self, text: str, *, about: Object | None = None, times: int = 1) -> Condition:
        """Use this only to tell one symptom from another. What the subject did is judged at the API."""
        stage = Stage.current()
        stage.needs_own_subject(f"read the log of {self.name}")
        wanted = [text, *([about.name, about.namespace] if about else [])]
        return occurred(
            stage.history,
            f"{self.name} logged `{text}`" + (f" {times} times" if times > 1 else ""),
            lambda entry: (
                isinstance(entry, Log)
                and entry.actor == self.name
                and all(each in entry.text for each in wanted)
            ),
            times=times,
        )

    def check(self) -> None:
        if process := self._process:
            process.check()

    def kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
