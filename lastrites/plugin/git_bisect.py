"""--git-bisect: an exit code that `git bisect run` can act on."""

from collections.abc import Generator

import pytest

from lastrites.errors import BuildFailed
from lastrites.host import progress
from lastrites.plugin.verdicts import result_in
from lastrites.results.result import NOTHING_TESTED, Result

OLD, NEW, SKIP, ABORT = 0, 1, BuildFailed.exit_code, 128

_COMPLETED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, NOTHING_TESTED)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if not config.option.git_bisect or hasattr(config, "workerinput"):
        return (yield)
    rows = Rows()
    config.pluginmanager.register(rows)
    try:
        code = yield
    except pytest.UsageError as error:  # git would take pytest's own code for a judgement of the commit
        progress.say(" ".join(map(str, error.args)))
        return ABORT
    return exit_code(list(rows.by_test.values()), code, sought=config.option.git_bisect)


class Rows:
    def __init__(self) -> None:
        self.by_test: dict[str, Result] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if row := result_in(report):
            self.by_test[report.nodeid] = row


def exit_code(rows: list[Result], pytest_code: int, *, sought: str) -> int:
    if pytest_code == BuildFailed.exit_code:
        return SKIP
    if pytest_code not in _COMPLETED or not rows or any(row.stopped_with for row in rows):
        return ABORT
    # Where a bug is known, only its own symptom counts. Any other wrong state may be hiding it.
    present = any(row.outcome == ("symptom" if row.bug else "wrong") for row in rows)
    if not present and any(row.outcome != "right" for row in rows):
        return SKIP
    return NEW if present == (sought == "bug") else OLD
