"""Verdicts as they come: a line for each check, and on a terminal a bar that counts them."""

import os
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from lastrites.plugin.verdicts import result_in
from lastrites.results.summary import colour, verdict_line
from lastrites.results.terminal import ERASE_LINE, legible
from lastrites.results.verdict import VERDICTS

_CELLS = 24


def show_progress(config: pytest.Config, scenarios: int, *, with_lines: bool) -> bool:
    """Instead of pytest's dots, for a run that has only scenarios. True if each verdict will get a line."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if not terminal or terminal.showlongtestinfo:
        return False
    terminal.showfspath = False
    undisturbed = config.option.capture != "no" and not (config.option.hold or config.option.step)
    with_bar = terminal.isatty() and undisturbed and os.environ.get("TERM") != "dumb"
    if with_bar or with_lines:
        terminal._show_progress_info = False  # pytest reads its setting for this before collection
        config.pluginmanager.register(Progress(config, scenarios, with_bar=with_bar, with_lines=with_lines))
    return with_lines


class Progress:
    def __init__(self, config: pytest.Config, total: int, *, with_bar: bool, with_lines: bool) -> None:
        self._writer, self._total = config.get_terminal_writer(), total
        self._with_bar, self._with_lines = with_bar, with_lines
        self._verdicts: dict[str, str] = {}

    def pytest_runtest_logstart(self) -> None:
        self._draw()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := result_in(report):
            self._verdicts[report.nodeid] = result.verdict
            is_final = report.when not in ("setup", "call")  # clean-up can still spoil a verdict
            if self._with_lines and is_final and not result.stopped_with:
                self._erase()
                self._writer.line(legible(verdict_line(result)), **{colour(result.verdict): True})
                self._writer.flush()
            self._draw()

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        category, _, word = yield
        return category, "", word

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._erase()
        return (yield)

    def _erase(self) -> None:
        if self._with_bar:
            self._writer.write(ERASE_LINE, flush=True)

    def _draw(self) -> None:
        if not self._with_bar:
            return
        done, counts = len(self._verdicts), Counter(self._verdicts.values())
        line = f"[{'#' * (_CELLS * done // self._total):.<{_CELLS}}] {done}/{self._total}"
        room = self._writer.fullwidth - len(line)
        for verdict in filter(counts.get, reversed(VERDICTS)):
            part = f"  {counts[verdict]} {verdict}"
            if (room := room - len(part)) > 0:  # a line that wraps cannot be redrawn
                line += self._writer.markup(part, **{colour(verdict): True})
        self._writer.write(f"{ERASE_LINE}{line}\r", flush=True)
