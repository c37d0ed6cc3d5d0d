"""Turns how each scenario ended into its result, and makes pytest's report agree with it."""

import contextlib
import traceback
from collections.abc import Generator, Iterator
from typing import Literal

import pytest

from lastrites.environment.environment import Environment
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.conditions import Fact
from lastrites.history.entries import Step
from lastrites.history.redaction import Redactor
from lastrites.plugin.body import IN_BODY
from lastrites.plugin.fixtures import RUN
from lastrites.plugin.session import ENVIRONMENT, OBSTACLE
from lastrites.results.acceptance import with_acceptance
from lastrites.results.evidence import distinct_name
from lastrites.results.result import FoundProblem, Result, TestedSample
from lastrites.results.scenarios import Scenario, scenario_of
from lastrites.results.timeline.saving import save_evidence
from lastrites.results.verdict import Outcome, judge
from lastrites.scenario.outcomes import Symptom, WrongState
from lastrites.scenario.run import ScenarioRun
from lastrites.scenario.vacuity import conclude
from lastrites.text import printable
from lastrites.why.scenario import explain_scenario

RESULT = pytest.StashKey[Result]()
EVIDENCE_OF_SUCCESS = pytest.StashKey[bool]()
_EARLIER = pytest.StashKey[list[Result]]()
_NOT_JUDGED = (NotApplicable, pytest.skip.Exception, pytest.xfail.Exception)
_SECONDS = pytest.StashKey[float]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    run = item.stash.get(RUN, None)
    if run is None:
        return (yield)
    try:
        yield
    except Exception:
        run.waiter.check()  # a death is the cause of whatever else went wrong
        raise
    conclude(run)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> None:
    run = pyfuncitem.stash.get(RUN, None)
    if run and run.clusters.recorders and run.subject.builtin_controllers != "none":
        run.clusters.environment.plane().await_builtin_controllers()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    scenario = scenario_of(item)
    if scenario is None or item.stash.get(IN_BODY, False):
        return report
    if call.when == "setup" and RESULT in item.stash:
        _begin_again(item)
    item.stash[_SECONDS] = item.stash.get(_SECONDS, 0.0) + call.duration
    # A failed clean-up spoils a verdict, but must not hide the error that caused it.
    spoiled = call.when == "teardown" and call.excinfo and item.stash[RESULT].verdict != "error"
    if call.when == "call" or (call.when == "setup" and call.excinfo) or spoiled:
        result = _result(item, scenario, call, call.excinfo or _failure_in(report))
        item.stash[RESULT] = result.replace(warnings=[*result.warnings, *_pytest_warnings(item, result)])
        _conform(report, item)
    elif call.when == "teardown":
        _restate(report, "passed", None)
        if run := item.stash.get(RUN, None):  # the clean-up may have added warnings
            warnings = dict.fromkeys(
                [*item.stash[RESULT].warnings, *map(run.redactor.text, run.remarks.warnings)]
            )
            item.stash[RESULT] = item.stash[RESULT].replace(warnings=list(warnings))
    if RESULT in item.stash:
        item.stash[RESULT] = item.stash[RESULT].replace(seconds=round(item.stash[_SECONDS], 2))
        attach(item.stash[RESULT], report)
    if call.when == "teardown" and RUN in item.stash:
        del item.stash[RUN]  # pytest keeps every item, and a history is large
    return report


def attach(result: Result, report: pytest.TestReport) -> None:
    vars(report)["lastrites"] = result.as_json()  # attributes of a report reach xdist's coordinator


def result_in(report: pytest.TestReport) -> Result | None:
    return Result.from_json(vars(report)["lastrites"]) if "lastrites" in vars(report) else None


def begin_result(environment: Environment, scenario: Scenario) -> Result:
    build = environment.builds.get(scenario.subject)
    return Result.begin(
        scenario.as_json(),
        environment.identify(scenario.subject),
        build.flags if build else (),
        backend=environment.settings.backend,
        kubernetes=environment.kubernetes,
    )


def _begin_again(item: pytest.Item) -> None:
    """A plugin runs the scenario again. The last attempt gives the verdict, but the others are not hidden."""
    earlier = item.stash[RESULT]
    del item.stash[RESULT], item.stash[_SECONDS]
    item.stash.setdefault(_EARLIER, []).append(earlier)


def _pytest_warnings(item: pytest.Item, result: Result) -> Iterator[str]:
    for number, earlier in enumerate(item.stash.get(_EARLIER, []), 1):
        if earlier.verdict != result.verdict:
            yield "; ".join([f"attempt {number} gave {earlier.verdict}", *earlier.explanation[:3]])
    if item.get_closest_marker("xfail") and result.fails():
        yield "xfail does not excuse a scenario: name the bug with known_bug, and give its symptom"


def _failure_in(report: pytest.TestReport) -> pytest.ExceptionInfo[BaseException] | None:
    """Plugins for soft assertions fail a report although nothing was raised."""
    if not report.failed or report.longreprtext.startswith("[XPASS(strict)]"):
        return None
    try:
        raise WrongState("no failed check", [Fact(report.longreprtext)])
    except WrongState:
        return pytest.ExceptionInfo.from_current()


def _result(
    item: pytest.Item,
    scenario: Scenario,
    call: pytest.CallInfo[None],
    raised: pytest.ExceptionInfo[BaseException] | None,
) -> Result:
    environment, run = item.config.stash[ENVIRONMENT], item.stash.get(RUN, None)
    redact = (run.redactor if run else Redactor()).text
    error = raised.value if raised else None
    outcome = _outcome(error, call.when)
    verdict = judge(outcome, scenario.bug, environment.identify(scenario.subject))
    result = begin_result(environment, scenario).replace(outcome=outcome, verdict=verdict)
    if run:
        sample = (tested := run.remarks.sample()) and TestedSample.from_json(tested)
        result = result.replace(
            sample=sample or None,
            warnings=[redact(it) for it in (*run.remarks.warnings, *run.history.logs.cuts)],
            untested=[redact(it) for it in dict.fromkeys(run.remarks.untested) if outcome != "broken"],
        )
    if error and run and call.when == "call" and outcome != "inapplicable":
        result = result.replace(done=list(map(redact, _steps_done(run))), step=redact(run.steps.title))
    if isinstance(error, WrongState):
        problems = dict.fromkeys((it.name, it.key.kind, redact(str(it.key))) for it in error.problems)
        result = result.replace(
            expected=redact(error.expected),
            found=[redact(it.text) for it in error.found],
            causes=[redact(it.text) for it in error.causes],
            cure=redact(error.cure),
            problems=[FoundProblem(name=name, kind=kind, object=key) for name, kind, key in problems],
        )
    elif raised:
        result = result.replace(message=redact(_message(raised, item)))
    elif verdict == "fail":
        result = result.replace(
            message="the bug has been seen on this very version, and the scenario missed it"
        )
    if error is not None and error is item.config.stash.get(OBSTACLE, None):
        result = result.replace(stopped_with=item.config.stash[OBSTACLE].exit_code)
    if call.when == "teardown":
        before = item.stash[RESULT]
        message = f"clean-up failed after the verdict {before.verdict}: {result.message}"
        return result.replace(message=message, evidence=before.evidence)
    result = with_acceptance(result, scenario.subject.accepted)
    wanted = error or item.stash.get(EVIDENCE_OF_SUCCESS, True)
    return _with_evidence(result, run, error) if run and wanted else result


def _steps_done(run: ScenarioRun) -> list[str]:
    titles = [each.title for each in run.history.entries if isinstance(each, Step)]
    return titles[:-1] if titles[-1:] == [run.steps.title] else titles


def _outcome(error: BaseException | None, when: str) -> Outcome:
    if error is None:
        return "right"
    if isinstance(error, _NOT_JUDGED):
        return "inapplicable"
    if when != "call" or not isinstance(error, AssertionError | pytest.fail.Exception) or _timed_out(error):
        return "broken"
    return "symptom" if isinstance(error, Symptom) else "wrong"


def _timed_out(error: BaseException) -> bool:
    """A timeout plugin fails the test from a signal handler, which says nothing about the subject."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    raisers = [each for each in modules if not each.startswith("_pytest.")]
    return bool(raisers) and raisers[-1].startswith(("pytest_timeout", "timeout_decorator"))


def _message(raised: pytest.ExceptionInfo[BaseException], item: pytest.Item) -> str:
    if isinstance(raised.value, (LastritesError, *_NOT_JUDGED)) or _timed_out(raised.value):
        return str(raised.value)
    if isinstance(raised.value, pytest.FixtureLookupError):
        return f"there is no fixture named {raised.value.argname}"
    # Anything else is a mistake in a scenario or the harness. The short style shows no variables.
    ours = raised.traceback.cut(path=item.path)
    return str(raised.getrepr(style="short", chain=False, tbfilter=lambda _: ours))


def _with_evidence(result: Result, run: ScenarioRun, error: BaseException | None) -> Result:
    if result.outcome in ("wrong", "symptom"):
        with contextlib.suppress(LastritesError):
            run.clusters.catch_up()
        result = result.replace(why=_why(run))
    facts = error.found if isinstance(error, WrongState) else []
    folder = f"evidence/{distinct_name(result.subject.name)}/{distinct_name(result.scenario)}"
    try:
        witnesses = [fact.index for fact in facts if fact.index is not None]
        save_evidence(
            run.clusters.environment.settings.results / folder, run.history, run.redactor, witnesses
        )
    except LastritesError as failure:
        return result.replace(verdict="error", outcome="broken", message=f"the evidence was lost: {failure}")
    return result.replace(evidence=folder)


def _why(run: ScenarioRun) -> list[str]:
    try:
        return explain_scenario(run)
    except Exception as error:  # an explanation must never cost a verdict
        return [run.redactor.text(f"could not be worked out: {error!r}")]


def _conform(report: pytest.TestReport, item: pytest.Item) -> None:
    result = item.stash[RESULT]
    text = printable("\n".join([f"{result.verdict}: {result.claim or result.scenario}", *result.explanation]))
    if result.fails(reproduced_fails=item.config.option.runxfail):
        _restate(report, "failed", text)
    elif result.is_known:
        _restate(report, "skipped", text)
        report.wasxfail = result.bug.url if result.bug else printable("; ".join(result.reasons))
    elif result.verdict == "skipped":
        place = str(item.path), (item.location[1] or 0) + 1
        _restate(report, "skipped", (*place, f"Skipped: {printable(result.message)}"))
    else:
        _restate(report, "passed", None)


def _restate(
    report: pytest.TestReport,
    outcome: Literal["passed", "failed", "skipped"],
    text: tuple[str, int, str] | str | None,
) -> None:
    report.outcome, report.longrepr = outcome, text
    vars(report).pop("wasxfail", None)  # pytest's exit code does not count a failure that has this
