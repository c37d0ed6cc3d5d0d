"""One of a subject's processes, which a scenario can stop and start."""

from collections.abc import Callable
from typing import Protocol

from lastrites import timeouts
from lastrites.history.conditions import Condition, occurred
from lastrites.history.entries import Log, Note
from lastrites.host.process import Process
from lastrites.scenario.objects import Object
from lastrites.scenario.run import ScenarioRun


class Runner(Protocol):
    def spawn(self, on_line: Callable[[str], object]) -> Process: ...

    def why_unready(self) -> str: ...

    def metrics(self) -> str: ...


class Controller:
    """It may outlast a scenario. With no runner, it stands for one that is installed in the cluster."""

    def __init__(self, name: str, run: ScenarioRun, runner: Runner | None = None) -> None:
        self.name, self.run, self._runner = name, run, runner
        self._process: Process | None = None

    @property
    def running(self) -> bool:
        return not self._runner or (self._process is not None and self._process.running)

    @property
    def ready(self) -> bool:
        return not self._runner or (self.running and not self._runner.why_unready())

    def metrics(self) -> str:
        """As Prometheus would read them, or empty if they are not served to us."""
        return self._runner.metrics() if self._runner and self.running else ""

    def launch(self) -> None:
        """Join the running scenario, and start the process if need be without waiting for it."""
        run = self.run
        if self.check not in run.waiter.health_checks:
            run.waiter.health_checks.append(self.check)
        if self._runner and not self.running:
            self.kill()
            run.history.act(Note(f"started {self.name}"))
            self._process = self._runner.spawn(lambda line: self.run.history.record(Log(self.name, line)))

    def await_ready(self) -> None:
        if self._process and (runner := self._runner):
            run = self.run

            def ready() -> bool:
                run.waiter.check()
                return self.ready

            # One that makes its own certificates has much to write first, and a busy machine draws that out.
            self._process.wait_until(
                ready,
                timeouts.CONTROLLER_START,
                lambda: f"become ready: {runner.why_unready()}",
                idle=lambda: run.liveness.activity.silence,
            )

    def start(self) -> None:
        self.launch()
        self.await_ready()

    def stop(self) -> None:
        """Kill it, as a lost Node would."""
        run = self.run
        run.needs_own_subject(f"stop {self.name}")
        self.check()
        self.kill()
        run.history.act(Note(f"stopped {self.name}"))
        # Otherwise the dead process's watches would pass for its successor's.
        proxies = [each.plane.proxy for each in run.clusters.recorders.values()]
        run.waiter.until(
            lambda: not any(each.watched_by(self.name) for each in proxies), timeouts.scaled(timeouts.REQUEST)
        )

    def restart(self) -> None:
        self.stop()
        self.start()

    def logged(self, text: str, *, about: Object | None = None, times: int = 1) -> Condition:
        """Use this only to tell one symptom from another. What the subject did is judged at the API."""
        run = self.run
        run.needs_own_subject(f"read the log of {self.name}")
        wanted = [text, *([about.name, about.namespace] if about else [])]

        def matches(line: str) -> bool:
            return all(each in line for each in wanted)

        run.history.keep_logged(self.name, matches, times)
        return occurred(
            run.history,
            f"{self.name} logged `{text}`" + (f" {times} times" if times > 1 else ""),
            lambda entry: isinstance(entry, Log) and entry.actor == self.name and matches(entry.text),
            times=times,
        )

    def check(self) -> None:
        if process := self._process:
            process.check()

    def kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
