"""Running under pytest-xdist: which worker gets which scenario, and what happens when a process dies."""

import json
import os
import signal
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from lastrites.errors import LastritesError
from lastrites.host.files import write_atomically
from lastrites.host.workspace import Workspace
from lastrites.plugin.output import OUTPUT
from lastrites.plugin.selection import LEFT_OUT
from lastrites.plugin.session import ENVIRONMENT
from lastrites.plugin.verdicts import attach, begin_result
from lastrites.results.result import Result
from lastrites.results.scenarios import scenario_of

_GROUPING = pytest.StashKey[bool]()
_COUNT = "scenario-count"
_BEGUN = "begun.json"
_WATCH_SECONDS = 0.2


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    option = config.option
    if getattr(option, "numprocesses", None) and option.dist == "no" and not option.distload:
        # This scheduler gives each worker one stretch of the list, which the workers sort by subject.
        option.dist, config.stash[_GROUPING] = "worksteal", True
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    if given := getattr(config, "workerinput", {}).get("lastrites"):
        config.pluginmanager.register(Worker(config, Path(given["folder"]), given["grouping"]))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config) -> None:
    try:
        config.pluginmanager.register(Coordinator(config))
    except LastritesError as error:
        raise pytest.UsageError(str(error)) from None


class Coordinator:
    """In the process that the user started. It shares a folder with the workers for as long as it runs."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._shared = config, Workspace()
        config.add_cleanup(self._shared.close)

    def pytest_configure_node(self, node: Any) -> None:
        if node.gateway.spec.popen:
            grouping = self._config.stash.get(_GROUPING, False)
            node.workerinput["lastrites"] = {"folder": str(self._shared.path), "grouping": grouping}

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        with suppress(FileNotFoundError):
            self._config.stash[OUTPUT].begin(int((self._shared.path / _COUNT).read_text()), len(ids))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus == pytest.ExitCode.USAGE_ERROR:
            self._shared.close()  # or xdist would wait for the workers' builds

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        said = getattr(node, "workeroutput", {})
        if left_out := said.get("left_out"):
            self._config.stash[LEFT_OUT] = left_out
        # xdist would keep the worker's process until all the others had emptied their queues.
        if said.get("interrupted"):
            raise KeyboardInterrupt(f"the worker {node.gateway.id} was interrupted")
        if error:
            node.gateway.exit()

    def pytest_keyboard_interrupt(self) -> None:
        self._shared.close()

    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        try:
            row = json.loads((self._shared.path / _BEGUN).read_text()).get(crashitem)
        except FileNotFoundError:
            # The worker was still building, so the scenario has not begun and another can take it.
            with suppress(NotImplementedError):
                sched.mark_test_pending(crashitem)
            return
        if row:
            message = f"the worker {report.node.gateway.id} died during this scenario"
            attach(Result.from_json(row).replace(message=message), report)


class Worker:
    def __init__(self, config: pytest.Config, shared: Path, grouping: bool) -> None:
        self._config, self._shared, self._grouping = config, shared, grouping
        self._stopping = False

    def pytest_sessionstart(self) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, self._interrupt_once)
        threading.Thread(target=self._stop_with_the_coordinator, daemon=True).start()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        if self._grouping:
            groups: dict[str | None, list[pytest.Item]] = {}
            for item in items:
                scenario = scenario_of(item)
                groups.setdefault(scenario.subject.name if scenario else None, []).append(item)
            items[:] = [item for group in groups.values() for item in group]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Tell the coordinator, which collects nothing, what is coming, and what a dead worker was at."""
        self._tell(_COUNT, sum(scenario_of(item) is not None for item in session.items))
        yield
        config: Any = self._config
        config.workeroutput["left_out"] = config.stash.get(LEFT_OUT, "")
        scenarios = (
            {item.nodeid: scenario_of(item) for item in session.items} if ENVIRONMENT in config.stash else {}
        )
        rows = {
            nodeid: begin_result(config.stash[ENVIRONMENT], each).as_json()
            for nodeid, each in scenarios.items()
            if each
        }
        self._tell(_BEGUN, rows)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        config: Any = self._config
        config.workeroutput["interrupted"] = excinfo.type is KeyboardInterrupt  # not pytest.exit()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._stopping = True
        return (yield)

    def _tell(self, name: str, content: object) -> None:
        if self._shared.exists():
            with suppress(LastritesError):  # on a full disk, the scenarios themselves will say so
                write_atomically(self._shared / name, json.dumps(content))

    def _stop_with_the_coordinator(self) -> None:
        # xdist alone would let a worker go on for seconds after its coordinator was stopped or killed.
        while self._shared.exists():
            time.sleep(_WATCH_SECONDS)
        os.kill(os.getpid(), signal.SIGINT)

    def _interrupt_once(self, *_: object) -> None:
        """Ctrl-C arrives both directly and through the coordinator, and must not cut the clean-up short."""
        if not self._stopping:
            self._stopping = True
            raise KeyboardInterrupt
