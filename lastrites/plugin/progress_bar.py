"""On a terminal, one line that counts the verdicts takes the place of pytest's dots."""

import os
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from lastrites.plugin.verdicts import result_in
from lastrites.results.summary import colour
from lastrites.results.terminal import ERASE_LINE
from lastrites.results.verdict import VERDICTS

_CELLS = 24


def show_progress(config: pytest.Config, scenarios: int) -> None:
    """For a run that has only scenarios. The summary names them all, so their files need no lines."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if not terminal or terminal.showlongtestinfo:
        return
    terminal.showfspath = False
    undisturbed = config.option.capture != "no" and not (config.option.hold or config.option.step)
    if terminal.isatty() and undisturbed and os.environ.get("TERM") != "dumb":
        terminal._show_progress_info = False  # pytest reads its setting for this before collection
        config.pluginmanager.register(ProgressBar(config, scenarios))


class ProgressBar:
    def __init__(self, config: pytest.Config, total: int) -> None:
        self._writer, self._total = config.get_terminal_writer(), total
        self._verdicts: dict[str, str] = {}

    def pytest_runtest_logstart(self) -> None:
        self._draw()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := result_in(report):
            self._verdicts[report.nodeid] = result.verdict
            self._draw()

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        category, _, word = yield
        return category, "", word

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._writer.write(ERASE_LINE, flush=True)
        return (yield)

    def _draw(self) -> None:
        done, counts = len(self._verdicts), Counter(self._verdicts.values())
        line = f"[{'#' * (_CELLS * done // self._total):.<{_CELLS}}] {done}/{self._total}"
        room = self._writer.fullwidth - len(line)
        for verdict in filter(counts.get, reversed(VERDICTS)):
            part = f"  {counts[verdict]} {verdict}"
            if (room := room - len(part)) > 0:  # a line that wraps cannot be redrawn
                line += self._writer.markup(part, **{colour(verdict): True})
        self._writer.write(f"{ERASE_LINE}{line}\r", flush=True)
