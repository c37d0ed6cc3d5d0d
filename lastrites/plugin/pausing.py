"""--hold and --step: stop a scenario, with everything still running, until the user presses Enter."""

import termios
import time
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import pytest

from lastrites.errors import LastritesError
from lastrites.plugin.fixtures import RUN
from lastrites.plugin.options import SETTINGS
from lastrites.plugin.verdicts import result_in
from lastrites.results.result import Result
from lastrites.results.verdict import FAILING
from lastrites.scenario.run import ScenarioRun
from lastrites.scenario.suggestions import commands_to_try
from lastrites.text import printable

# pytest takes over the standard streams, and the user may have sent them elsewhere.
_TERMINAL = Path("/dev/tty")
_PROMPT = "Enter goes on; Ctrl-C cleans up and stops. "


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    asked = "--hold" if config.option.hold else "--step" if config.option.step else None
    if not asked or config.option.collectonly:
        return
    if getattr(config.option, "tx", None):
        raise pytest.UsageError(f"{asked} stops one scenario at a time, so it cannot be used with -n")
    try:
        _TERMINAL.open().close()
    except OSError:
        raise pytest.UsageError(f"{asked} waits for Enter, and there is no terminal to press it in") from None
    config.pluginmanager.register(Pauses(config), "lastrites-pauses")


class Pauses:
    """A pause comes between waits, never inside one, so no timeout runs while it lasts."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._run: ScenarioRun | None = None
        self._paused_seconds = 0.0
        self._suggested: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if self._config.option.step and (run := item.stash.get(RUN, None)):
            run.steps.before.append(partial(self._before_step, run))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        self._run = None if call.when == "teardown" else item.stash.get(RUN, None)
        call.duration -= self._paused_seconds
        self._paused_seconds = 0.0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        yield  # the verdict is saved first, so Ctrl-C cannot lose it
        row, run = result_in(report), self._run
        if self._config.option.hold and row and run and row.verdict in ("reproduced", *FAILING):
            self._hold(row, run)

    def _before_step(self, run: ScenarioRun, title: str) -> None:
        began = time.monotonic()
        with self._uncaptured():
            commands = commands_to_try(run)
            fresh, self._suggested = commands != self._suggested, commands
            self._wait([*(_offer(commands) if fresh else []), f"Next step: {title}"])
        self._paused_seconds += time.monotonic() - began

    def _hold(self, row: Result, run: ScenarioRun) -> None:
        try:
            for recorder in run.clusters.recorders.values():
                recorder.plane.check()
        except LastritesError:
            return  # there is no cluster left to look at
        if not run.clusters.recorders:
            return
        lines = [f"Holding {row.scenario}: {row.verdict}, with {row.subject}"]
        lines += [f"  {line}" for line in row.explanation]
        if row.evidence:
            lines.append(f"Logs and history so far: {self._config.stash[SETTINGS].results / row.evidence}")
        with self._uncaptured():
            self._wait([*lines, "", *_offer(commands_to_try(run))], forget_typing=True)

    def _uncaptured(self) -> AbstractContextManager[None]:
        """The first pause may have to download kubectl, and that shows its progress."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()

    def _wait(self, lines: list[str], *, forget_typing: bool = False) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.flush()
        with _TERMINAL.open("r+b", buffering=0) as terminal:
            if forget_typing:  # an Enter pressed a minute ago must not end the hold
                termios.tcflush(terminal, termios.TCIFLUSH)
            terminal.write(printable("\n".join(["\n", *lines, _PROMPT])).encode())
            terminal.readline()


def _offer(commands: list[str]) -> list[str]:
    return ["To look around, in another terminal:", *(f"  {each}" for each in commands), ""]
