"""Before the first scenario and after the last: downloads, builds and clean-up."""

import signal
import threading
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pytest

from lastrites.deploy.registry import SUBJECTS
from lastrites.environment.environment import Environment
from lastrites.errors import BadInput, LastritesError
from lastrites.host import progress
from lastrites.host.workspace import Workspace
from lastrites.options import check_subject_names
from lastrites.plugin.options import SETTINGS
from lastrites.plugin.preparation import Preparation
from lastrites.results.scenarios import scenario_of
from lastrites.subject import Subject
from lastrites.text import printable

ENVIRONMENT = pytest.StashKey[Environment]()
OBSTACLE = pytest.StashKey[LastritesError]()  # why no more scenarios of this run can start
_NEXT_SUBJECT = pytest.StashKey[Subject]()
_PREPARATION = pytest.StashKey[Preparation]()
_SHARED = pytest.StashKey[Workspace]()
_SHARED_INPUT = "lastrites_preparation"


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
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


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """In xdist's coordinator: give its workers on this machine a folder in common."""
    if _SHARED not in node.config.stash:
        node.config.stash[_SHARED] = Workspace()
        node.config.add_cleanup(node.config.stash[_SHARED].close)
    if node.gateway.spec.popen:
        node.workerinput[_SHARED_INPUT] = str(node.config.stash[_SHARED].path)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_collection_finish(session: pytest.Session) -> Generator[None]:
    if session.config.stash[SETTINGS].worker:
        progress.owns_terminal = False
        _prepare(session)  # it may change the order, which xdist is about to send
        yield
    else:
        yield  # pytest ends its line about collecting
        _prepare(session)


def _prepare(session: pytest.Session) -> None:
    config = session.config
    scenarios = [scenario for item in session.items if (scenario := scenario_of(item))]
    gives_up = session.testsfailed and not config.option.continue_on_collection_errors
    if not scenarios or config.option.collectonly or gives_up:
        return
    try:
        environment = config.stash[ENVIRONMENT] = Environment(config.stash[SETTINGS])
    except LastritesError as error:
        pytest.exit(printable(str(error)), error.exit_code)
    shared = getattr(config, "workerinput", {}).get(_SHARED_INPUT) or environment.workspace.path
    preparation = config.stash[_PREPARATION] = Preparation(environment, Path(shared))
    try:
        check_subject_names(environment.settings, {subject.name for subject in SUBJECTS.values()})
        named: set[tuple[str, str]] = set()
        for scenario in scenarios:
            if (scenario.subject.name, scenario.id) in named:
                raise BadInput(f"two scenarios about {scenario.subject.name} are named {scenario.id}")
            named.add((scenario.subject.name, scenario.id))
        with _uncaptured(config):
            preparation.begin(list({each.subject.name: each.subject for each in scenarios}.values()))
            environment.open()
    except LastritesError as error:
        config.stash[OBSTACLE] = error
    session.items.sort(key=lambda item: preparation.turn(each.subject) if (each := scenario_of(item)) else 0)
    _note_next_subjects(session.items)


def _uncaptured(config: pytest.Config) -> AbstractContextManager[None]:
    capture = config.pluginmanager.get_plugin("capturemanager")
    return capture.global_and_fixture_disabled() if capture else nullcontext()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """The wait for a build comes before the scenario, so that it is no part of the scenario's time."""
    config, scenario = item.config, scenario_of(item)
    if scenario and _PREPARATION in config.stash and OBSTACLE not in config.stash:
        try:
            config.stash[_PREPARATION].finish(scenario.subject)
        except LastritesError as error:
            config.stash[OBSTACLE] = error
    return (yield)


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
        item.config.stash[ENVIRONMENT].expect(following)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None]:
    try:
        return (yield)  # after Ctrl-C, this is where pytest tears down the scenario that was running
    except LastritesError as error:
        progress.say(printable(str(error)))
    finally:
        if environment := session.config.stash.get(ENVIRONMENT, None):
            try:
                environment.close()
            except LastritesError as error:
                progress.say(printable(f"clean-up failed: {error}"))
                session.exitstatus = session.exitstatus or error.exit_code
