"""Turns how each scenario ended into a row of the results, and makes pytest's report agree with it."""

import contextlib
from collections.abc import Generator

import pytest

from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.redaction import Redactor
from lastrites.kube.kinds import Json
from lastrites.plugin.fixtures import STAGE
from lastrites.plugin.scenarios import Scenario, scenario_of
from lastrites.plugin.session import LAB, OBSTACLE
from lastrites.results.evidence import file_name, save_evidence
from lastrites.results.rows import UNRELEASED, explanation
from lastrites.results.verdict import FAILING, Outcome, judge
from lastrites.scenario.lab import Lab
from lastrites.scenario.outcomes import Symptom, WrongState
from lastrites.scenario.stage import Stage
from lastrites.text import printable
from lastrites.why.scenario import explain_scenario

ROW = pytest.StashKey[Json]()
_SECONDS = pytest.StashKey[float]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    stage = item.stash.get(STAGE, None)
    if stage is None:
        return (yield)
    try:
        yield
    except Exception:
        stage.check()  # a death is the cause of whatever else went wrong
        raise
    stage.check()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> None:
    stage = pyfuncitem.stash.get(STAGE, None)
    if stage and stage.clusters and stage.subject.needs_builtin_controllers:
        stage.lab.plane().await_builtin_controllers()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    scenario = scenario_of(item)
    if scenario is None:
        return report
    item.stash[_SECONDS] = item.stash.get(_SECONDS, 0.0) + call.duration
    # A failed clean-up spoils a verdict, but must not hide the error that caused it.
    spoiled = call.when == "teardown" and call.excinfo and item.stash[ROW]["verdict"] != "error"
    if call.when == "call" or (call.when == "setup" and call.excinfo) or spoiled:
        item.stash[ROW] = _row(item, scenario, call)
        _conform(report, item)
    elif call.when == "teardown":
        report.outcome, report.longrepr = "passed", None
    if ROW in item.stash:
        item.stash[ROW]["seconds"] = round(item.stash[_SECONDS], 2)
        # Attributes of a report reach the xdist controller.
        report.__dict__["lastrites"] = dict(item.stash[ROW])
    if call.when == "teardown" and STAGE in item.stash:
        del item.stash[STAGE]  # pytest keeps every item, and a history is large
    return report


def _row(item: pytest.Item, scenario: Scenario, call: pytest.CallInfo[None]) -> Json:
    lab, stage = item.config.stash[LAB], item.stash.get(STAGE, None)
    redactor = stage.redactor if stage else Redactor()
    error = call.excinfo.value if call.excinfo else None
    outcome = _outcome(error, call.when)
    row = blank_row(lab, scenario) | {"outcome": outcome}
    row["verdict"] = judge(outcome, scenario.bug, lab.identify(scenario.subject))
    if error and stage and stage.step and call.when == "call" and outcome != "inapplicable":
        row["step"] = redactor.text(stage.step)
    if isinstance(error, WrongState):
        row["expected"] = redactor.text(error.expected)
        row["found"] = [redactor.text(fact.text) for fact in error.found]
    elif call.excinfo:
        row["message"] = redactor.text(_message(call.excinfo, item))
    elif row["verdict"] == "fail":
        row["message"] = "the bug has been seen on this very version, so the scenario has lost its teeth"
    if error is not None and error is item.config.stash.get(OBSTACLE, None):
        row["stopped_with"] = item.config.stash[OBSTACLE].exit_code
    if call.when == "teardown":
        row["message"] = (
            f"clean-up failed after the verdict {item.stash[ROW]['verdict']}: {row.get('message')}"
        )
        row["evidence"] = item.stash[ROW].get("evidence")
    elif stage and (error or stage.evidence_of_success):
        _save_evidence(row, stage, error)
    return row


def blank_row(lab: Lab, scenario: Scenario) -> Json:
    identity, build = lab.identify(scenario.subject), lab.builds.get(scenario.subject.name)
    subject = {"name": identity.name, "version": identity.version or UNRELEASED, "origin": identity.origin}
    return {
        "scenario": scenario.id,
        "verdict": "error",
        "seconds": 0.0,
        "backend": lab.settings.backend,
        "kubernetes": lab.kubernetes,
        "subject": subject | {"flags": [Redactor().text(flag) for flag in build.flags] if build else []},
        **scenario.as_json(),
    }


def _outcome(error: BaseException | None, when: str) -> Outcome:
    if error is None:
        return "right"
    if isinstance(error, NotApplicable | pytest.skip.Exception):
        return "inapplicable"
    if when != "call" or not isinstance(error, AssertionError | pytest.fail.Exception):
        return "broken"
    return "symptom" if isinstance(error, Symptom) else "wrong"


def _message(raised: pytest.ExceptionInfo[BaseException], item: pytest.Item) -> str:
    if isinstance(raised.value, LastritesError | pytest.skip.Exception):
        return str(raised.value)
    if isinstance(raised.value, pytest.FixtureLookupError):
        return f"there is no fixture named {raised.value.argname}"
    # Anything else is a mistake in a scenario or the harness. The short style shows no variables.
    ours = raised.traceback.cut(path=item.path)
    return str(raised.getrepr(style="short", chain=False, tbfilter=lambda _: ours))


def _save_evidence(row: Json, stage: Stage, error: BaseException | None) -> None:
    if row["outcome"] in ("wrong", "symptom"):
        for cluster in stage.clusters.values():
            with contextlib.suppress(LastritesError):
                cluster.recorder.catch_up()
        if why := _why(stage):
            row["why"] = why
    facts = error.found if isinstance(error, WrongState) else []
    folder = f"evidence/{file_name(row['subject']['name'])}/{file_name(row['scenario'])}"
    try:
        witnesses = [fact.index for fact in facts if fact.index is not None]
        save_evidence(stage.lab.settings.results / folder, stage.history, stage.redactor, witnesses)
        row["evidence"] = folder
    except LastritesError as failure:
        row.update(verdict="error", outcome="broken", message=f"the evidence was lost: {failure}")


def _why(stage: Stage) -> list[str]:
    try:
        return explain_scenario(stage)
    except Exception as error:  # an explanation must never cost a verdict
        return [stage.redactor.text(f"could not be worked out: {error!r}")]


def _conform(report: pytest.TestReport, item: pytest.Item) -> None:
    row = item.stash[ROW]
    text = printable("\n".join([f"{row['verdict']}: {row['claim'] or row['scenario']}", *explanation(row)]))
    if row["verdict"] in FAILING or (row["verdict"] == "reproduced" and item.config.option.runxfail):
        report.outcome, report.longrepr = "failed", text
    elif row["verdict"] == "reproduced":
        report.outcome, report.longrepr, report.wasxfail = "skipped", text, row["bug"]["url"]
    elif row["verdict"] == "skipped":
        reason = f"Skipped: {printable(row['message'])}"
        report.outcome, report.longrepr = "skipped", (str(item.path), (item.location[1] or 0) + 1, reason)
