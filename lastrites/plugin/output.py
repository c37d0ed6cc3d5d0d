"""Gathers the results, from every xdist worker too, and writes the reports and the summary."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from lastrites.errors import BadInput, LastritesError
from lastrites.history.redaction import Redactor
from lastrites.plugin.live import show_progress
from lastrites.plugin.options import SETTINGS
from lastrites.plugin.selection import LEFT_OUT
from lastrites.plugin.verdicts import result_in
from lastrites.results.acceptance import lines_to_accept
from lastrites.results.folder import MARKS, RESULTS_FILE, claimed, clear_reports, encode, write_results
from lastrites.results.reports import write_reports
from lastrites.results.result import NOTHING_TESTED, Result, exit_code
from lastrites.results.scenarios import scenario_of
from lastrites.results.summary import colour, setting, summary
from lastrites.results.terminal import legible

_NOTHING_RAN = (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)
_BROKEN_OFF = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)


class Output:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._folder = config, config.stash[SETTINGS].results
        self._results: dict[str, Result] = {}
        self._encoded: dict[str, str] = {}
        self._uncollected: dict[str, Result] = {}
        self._order: dict[str, int] = {}
        self._claimed = self._listed = False
        self._is_a_check = config.pluginmanager.has_plugin("lastrites.plugin.given_operator")
        self._other_tests_passed = False
        self._unwritten: LastritesError | None = None

    @property
    def results(self) -> list[Result]:
        """In the order of collection, however xdist scheduled them."""
        return [self._results[each] for each in sorted(self._results, key=lambda it: self._order.get(it, 0))]

    @property
    def _obstacle(self) -> Result | None:
        return next((each for each in self._results.values() if each.stopped_with), None)

    def begin(self, scenarios: int, tests: int) -> None:
        """Collection is over. A run without scenarios has no business in the results folder."""
        if self._claimed or not scenarios or self._config.option.collectonly:
            return
        try:
            self._claim()
        except BadInput as error:
            raise pytest.UsageError(legible(str(error))) from None
        except LastritesError as error:
            pytest.exit(str(error), error.exit_code)
        if scenarios == tests:
            self._listed = show_progress(self._config, scenarios, with_lines=self._is_a_check)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.begin(sum(scenario_of(item) is not None for item in session.items), len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._order = {nodeid: at for at, nodeid in enumerate(ids)}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            name, message = f"collection of {report.nodeid or 'the scenarios'}", report.longreprtext
            self._uncollected[name] = Result.missing(name, Redactor().text(message))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := result_in(report):
            before = self._results.get(report.nodeid)
            self._results[report.nodeid], self._encoded[report.nodeid] = result, encode(result)
            if not before or (before.verdict, before.message) != (result.verdict, result.message):
                self._write()  # at once, so that a killed run keeps the verdicts it had reached
        elif report.when == "call" and report.passed:
            self._other_tests_passed = True

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        category, letter, word = yield
        if (result := result_in(report)) and word and category != "rerun":
            word = (result.verdict.upper(), {colour(result.verdict): True})
        return category, letter, word

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        reproduced_fails = self._config.option.runxfail
        if everything := [*self.results, *self._missing(session)]:
            self._write(everything)
        if self._obstacle:
            session.exitstatus = self._obstacle.stopped_with
        elif self._unwritten and self._results:
            session.exitstatus = session.exitstatus or self._unwritten.exit_code
        elif (code := exit_code(self.results, reproduced_fails=reproduced_fails)) != NOTHING_TESTED:
            session.exitstatus = session.exitstatus or code  # whatever another plugin has made of the reports
        elif not self._other_tests_passed:
            session.exitstatus = session.exitstatus or code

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

    def _missing(self, session: pytest.Session) -> list[Result]:
        """Why the run has fewer verdicts than it should. Without it, a green report could be left."""
        if self._config.option.collectonly:
            return []
        if self._uncollected:
            return list(self._uncollected.values())
        if not self._results and (
            (self._claimed and session.exitstatus in _BROKEN_OFF)
            or (session.exitstatus in _NOTHING_RAN and (self._folder / RESULTS_FILE).exists())
        ):
            message = f"pytest ended with exit code {int(session.exitstatus)} before any verdict"
            return [Result.missing("the run", message)]
        return []

    def _summarize(self, terminal: pytest.TerminalReporter) -> None:
        def tell(line: str, style: str | None = None) -> None:
            terminal.write_line(legible(line), **({style: True} if style else {}))

        if self._obstacle:
            tell(f"\nlastrites: {self._obstacle.message}", "red")
            return
        if results := self.results:
            terminal.section(legible(f"lastrites on {setting(results)}"))
            accepting = list(lines_to_accept(results)) if self._is_a_check else []
            in_full = self._config.get_verbosity() > 0 or len(results) == 1
            for line, style in summary(results, in_full=in_full, listed=self._listed, advice=accepting):
                tell(line, style)
            if exit_code(results) == NOTHING_TESTED:
                tell("Every scenario was skipped, so nothing was tested.", "red")
            tell(str(self._unwritten or f"Results and evidence: {self._folder}"))
        if left_out := self._config.stash.get(LEFT_OUT, ""):
            tell(left_out)

    def _claim(self) -> None:
        if self._claimed:
            return
        # The user may have pointed pytest's own --junitxml at our file.
        junit = self._config.invocation_params.dir / Path(self._config.getoption("xmlpath", None) or "")
        marks = {name: mark for name, mark in MARKS.items() if self._folder / name != junit}
        claim = ExitStack()
        self._config.add_cleanup(claim.close)
        claim.enter_context(claimed(self._folder, marks))
        self._claimed = True
        clear_reports(self._folder)

    def _write(self, final: Sequence[Result] = ()) -> None:
        try:
            self._claim()
            if final:
                write_reports(self._folder, final, reproduced_fails=self._config.option.runxfail)
            else:
                write_results(self._folder, self._encoded.values())
            self._unwritten = None
        except LastritesError as error:
            self._unwritten = error


OUTPUT = pytest.StashKey[Output]()


def pytest_configure(config: pytest.Config) -> None:
    if not config.stash[SETTINGS].worker:
        config.stash[OUTPUT] = Output(config)
        config.pluginmanager.register(config.stash[OUTPUT], "lastrites-output")
