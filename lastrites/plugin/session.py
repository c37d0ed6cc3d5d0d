"""Before the first scenario and after the last: selection, downloads and builds, and closing the lab."""

import signal
import threading
from collections.abc import Generator
from contextlib import nullcontext

import pytest

from lastrites.errors import BadInput, LastritesError
from lastrites.host import progress
from lastrites.plugin.options import SETTINGS, check_subject_names
from lastrites.plugin.scenarios import SUBJECTS, scenario_of
from lastrites.scenario.lab import Lab
from lastrites.subject import Subject

LAB = pytest.StashKey[Lab]()
OBSTACLE = pytest.StashKey[LastritesError]()  # why no scenario of this run can start
SLOW_LEFT_OUT = pytest.StashKey[int]()
_NEXT_SUBJECT = pytest.StashKey[Subject]()


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "slow: a scenario that waits out a timer, and runs only with -m",
        "report(title, url): the upstream report that a scenario belongs to",
        "workload(name): an ordinary life cycle for `lastrites explore`, named after its subject by default",
        "known_bug(bug): set by lastrites.known_bug",
    ):
        config.addinivalue_line("markers", marker)
    if threading.current_thread() is threading.main_thread():
        # A cancelled CI job is cleaned up as Ctrl-C is.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)

        def restore() -> None:
            signal.signal(signal.SIGTERM, previous)

        config.add_cleanup(restore)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    yield
    chose_marks = any(arg.startswith("-m") for arg in config.invocation_params.args) or config.option.markexpr
    if chose_marks or any("::" in arg for arg in config.args):
        return
    slow = [item for item in items if (scenario := scenario_of(item)) and scenario.slow]
    config.stash[SLOW_LEFT_OUT] = len(slow)
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]


@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    scenarios = [scenario for item in session.items if (scenario := scenario_of(item))]
    if not scenarios or config.option.collectonly or session.testsfailed:
        return
    try:
        lab = config.stash[LAB] = Lab(config.stash[SETTINGS])
    except LastritesError as error:
        pytest.exit(str(error), error.exit_code)
    capture = config.pluginmanager.get_plugin("capturemanager")
    try:
        check_subject_names(lab.settings, {subject.name for subject in SUBJECTS.values()})
        named: set[tuple[str, str]] = set()
        for scenario in scenarios:
            if (scenario.subject.name, scenario.id) in named:
                raise BadInput(f"two scenarios about {scenario.subject.name} are named {scenario.id}")
            named.add((scenario.subject.name, scenario.id))
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            lab.prepare({each.subject.name: each.subject for each in scenarios}.values())
    except LastritesError as error:
        config.stash[OBSTACLE] = error
    _note_next_subjects(session.items)


def _note_next_subjects(items: list[pytest.Item]) -> None:
    current = following = None
    for item in reversed(items):
        if scenario := scenario_of(item):
            if scenario.subject is not current:
                current, following = scenario.subject, current
            if following:
                item.stash[_NEXT_SUBJECT] = following


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    following = item.stash.get(_NEXT_SUBJECT, None)
    # An xdist worker does not know which scenarios it will be given.
    if following and not item.config.stash[SETTINGS].worker:
        item.config.stash[LAB].expect(following)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None]:
    try:
        return (yield)  # after Ctrl-C, this is where pytest tears down the scenario that was running
    except LastritesError as error:
        progress.say(str(error))
    finally:
        if lab := session.config.stash.get(LAB, None):
            try:
                lab.close()
            except LastritesError as error:
                progress.say(f"clean-up failed: {error}")
                session.exitstatus = session.exitstatus or error.exit_code
