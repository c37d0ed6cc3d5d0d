"""What can go wrong in a scenario's body and still pass for pytest. Here it becomes an exception."""

import functools
import inspect
import sys
import threading
import traceback
from collections.abc import Awaitable, Collection, Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from types import TracebackType
from typing import Any

import pytest

from lastrites.errors import LastritesError
from lastrites.history.conditions import Condition
from lastrites.results.scenarios import scenario_of
from lastrites.scenario import assertions

IN_BODY = pytest.StashKey[bool]()
_OLDER_THREADS = pytest.StashKey[list[threading.Thread]]()
_ASYNC = "a scenario cannot be async: lastrites' assertions block, so write it with plain `def`"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    if not scenario_of(item):
        return (yield)
    item.stash[_OLDER_THREADS] = threading.enumerate()
    with _raising_for_threads(item.stash[_OLDER_THREADS]):
        return (yield)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    if not isinstance(item, pytest.Function) or not scenario_of(item):
        return (yield)
    if inspect.iscoroutinefunction(item.function) or inspect.isasyncgenfunction(item.function):
        raise LastritesError(_ASYNC)
    before, item.stash[IN_BODY] = threading.enumerate(), True
    try:
        with _raising_for_threads(item.stash[_OLDER_THREADS]):
            yield
            _refuse_unfinished_threads(str(item.path), before)
    finally:
        item.stash[IN_BODY] = False


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if not scenario_of(pyfuncitem):
        return (yield)
    body = pyfuncitem.obj
    pyfuncitem.obj = functools.wraps(body)(lambda **fixtures: _refuse_claims(body(**fixtures)))
    try:
        return (yield)
    finally:
        pyfuncitem.obj = body


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, object, object]:
    """A report from inside the body is a subtest's. A scenario has one verdict, so a failure ends it."""
    if item.stash.get(IN_BODY, False) and call.excinfo and call.excinfo.type is not pytest.skip.Exception:
        raise call.excinfo.value
    return (yield)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> object:
    """pytest-timeout's other method ends the process on the spot, with no verdict and no clean-up."""
    if settings.method == "signal" or not scenario_of(item):
        return None
    return item.config.hook.pytest_timeout_set_timer(item=item, settings=settings._replace(method="signal"))


def _refuse_claims(returned: object) -> object:
    if isinstance(returned, Awaitable):
        raise LastritesError(_ASYNC)
    parts = returned if isinstance(returned, list | tuple) else [returned]
    if inspect.isgenerator(returned) or any(isinstance(each, Condition | bool) for each in parts):
        raise LastritesError(
            "the scenario returns a claim, which nothing checks: assert it, or use eventually()"
        )
    return returned


@contextmanager
def _raising_for_threads(older: Collection[threading.Thread]) -> Iterator[None]:
    """Raise what ended a thread of the scenario's, or an assertion that failed in a future nobody read."""
    uncaught: list[BaseException] = []
    in_futures: list[tuple[BaseException, TracebackType | None]] = []
    usual_hook, set_exception = threading.excepthook, Future.set_exception

    def on_uncaught(args: threading.ExceptHookArgs) -> None:
        if args.thread in older or args.exc_value is None or args.exc_type is SystemExit:
            usual_hook(args)
        else:
            uncaught.append(args.exc_value)

    def on_future(future: Future[Any], exception: BaseException | None) -> None:
        if isinstance(exception, AssertionError | pytest.fail.Exception):
            in_futures.append((exception, exception.__traceback__))
        set_exception(future, exception)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading, "excepthook", on_uncaught)
        patch.setattr(Future, "set_exception", on_future)
        try:
            yield
        except (AssertionError, pytest.skip.Exception):
            if not uncaught:  # else that came first, and a known bug's symptom must not hide it
                raise
    # Reading a future raises its exception again, which lengthens the traceback.
    for failure in (*uncaught, *(each for each, trace in in_futures if each.__traceback__ is trace)):
        raise failure


def _refuse_unfinished_threads(scenario_file: str, older: Collection[threading.Thread]) -> None:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread not in older and (frame := frames.get(thread.ident or 0)):
            files = {each.f_code.co_filename for each, _ in traceback.walk_stack(frame)}
            if assertions.__file__ in files or (scenario_file in files and not thread.daemon):
                raise LastritesError(f"the scenario ended while {thread.name} could still fail: join() it")
