"""Gathers the rows, from every xdist worker too, and writes the results and the summary."""

from collections.abc import Generator, Sequence
from typing import Any

import pytest

from lastrites.errors import LastritesError
from lastrites.kube.kinds import Json
from lastrites.plugin.options import SETTINGS
from lastrites.plugin.session import SLOW_LEFT_OUT
from lastrites.report import write_reports
from lastrites.results.rows import encode_row, write_encoded_rows
from lastrites.results.summary import colour, summary
from lastrites.text import counted, printable


def pytest_configure(config: pytest.Config) -> None:
    if not config.stash[SETTINGS].worker:
        config.pluginmanager.register(Output(config), "lastrites-output")


class Output:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._folder = config, config.stash[SETTINGS].results
        self._rows: dict[str, Json] = {}
        self._encoded: dict[str, str] = {}
        self._order: dict[str, int] = {}
        self._unwritten: LastritesError | None = None

    @property
    def rows(self) -> list[Json]:
        """In the order of collection, however xdist scheduled them."""
        return [self._rows[each] for each in sorted(self._rows, key=lambda each: self._order.get(each, 0))]

    @property
    def _obstacle(self) -> Json | None:
        return next((row for row in self._rows.values() if "stopped_with" in row), None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._order = {nodeid: at for at, nodeid in enumerate(ids)}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if row := getattr(report, "lastrites", None):
            before = self._rows.get(report.nodeid, {})
            self._rows[report.nodeid], self._encoded[report.nodeid] = row, encode_row(row)
            if row != before | {"seconds": row["seconds"]}:
                self._write()  # at once, so that a killed run keeps the verdicts it had reached

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        category, letter, word = yield
        if (row := getattr(report, "lastrites", None)) and word and self._config.get_verbosity() > 0:
            word = (row["verdict"].upper(), {colour(row["verdict"]): True})
        return category, letter, word

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._rows:
            self._write(final=True)
        if self._obstacle:
            session.exitstatus = self._obstacle["stopped_with"]
        elif self._unwritten:
            session.exitstatus = session.exitstatus or self._unwritten.exit_code

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        # The summary below tells of every scenario, so pytest need not tell of them as well.
        stats = dict(terminalreporter.stats)
        for category in ("failed", "error"):
            others = [each for each in stats.get(category, []) if not hasattr(each, "lastrites")]
            terminalreporter.stats[category] = others
        yield
        terminalreporter.stats.clear()
        terminalreporter.stats.update(stats)
        self._summarize(terminalreporter)

    def _summarize(self, terminal: pytest.TerminalReporter) -> None:
        if self._obstacle:
            terminal.write_line(printable(f"\nlastrites: {self._obstacle['message']}"), red=True)
            return
        if self._rows:
            terminal.section("lastrites")
            for line, style in summary(self.rows):
                terminal.write_line(line, **({style: True} if style else {}))
            terminal.write_line(printable(str(self._unwritten or f"Results and evidence: {self._folder}")))
        if slow := self._config.stash.get(SLOW_LEFT_OUT, 0):
            terminal.write_line(f"Left out: {counted(slow, 'slow scenario')}. Add -m slow to run those.")

    def _write(self, *, final: bool = False) -> None:
        try:
            if final:
                write_reports(self._folder, self.rows, reproduced_fails=self._config.option.runxfail)
            else:
                write_encoded_rows(self._folder, self._encoded.values())
            self._unwritten = None
        except LastritesError as error:
            self._unwritten = error
