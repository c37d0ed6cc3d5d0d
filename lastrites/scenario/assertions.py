"""Assertions over the running scenario's history. Each wait wakes when something is recorded."""

import math

from lastrites import timeouts
from lastrites.history.conditions import Condition, Scan, require_conditions
from lastrites.history.entries import Note
from lastrites.scenario.outcomes import Symptom
from lastrites.scenario.run import ScenarioRun, running


def eventually(
    expected: Condition, *, symptom: Condition | None = None, seconds: float | None = None
) -> None:
    """Wait until `expected` has held, at any moment since the scenario last acted or waited.

    `symptom` is the known bug's own wrong state. Only that, never a timeout, counts as a reproduction.
    Where the bug has not been seen, the subject gets two retries to recover from it, or all of `seconds`.
    """
    require_conditions(expected, expected if symptom is None else symptom)
    if seconds is not None:
        _require_seconds(seconds)
    run = running()
    with run.history.claims.asserting():
        _await(run, expected, symptom, seconds)


def _await(run: ScenarioRun, expected: Condition, symptom: Condition | None, seconds: float | None) -> None:
    history, patience = run.history, timeouts.scaled(seconds or run.waiter.patience)
    search = Scan(history, expected, run.history.cursor)

    def shows() -> bool:
        return symptom is not None and symptom.holds(history.now)

    deadline = run.waiter.clock() + patience
    while (
        run.waiter.until(lambda: search.found() or shows(), deadline - run.waiter.clock())
        and not search.found()
    ):
        assert symptom is not None
        run.liveness.settle()
        if not run.remarks.bug_was_seen_here:
            granted = deadline - run.waiter.clock() if seconds else 0
            recovery = max(2 * run.liveness.retry_seconds, granted)
            run.waiter.until(lambda: search.found() or not shows(), recovery)
        moment = history.now
        if not search.found() and symptom.holds(moment):
            raise Symptom(expected.claim, symptom.facts(moment))
    if not search.found():
        run.liveness.prove()
    if not search.found():
        raise run.remarks.wrong_state(
            f"{expected.claim}, within {patience:g} s", expected.facts(history.now), expected.about
        )
    run.history.cursor = search.moment


def never(wrong: Condition, *, symptom: Condition | None = None) -> None:
    """Let the subject settle, then assert that `wrong` has held at no moment of the scenario so far."""
    require_conditions(wrong, wrong if symptom is None else symptom)
    run = running()
    with run.history.claims.asserting():
        _refute(run, wrong, symptom)


def _refute(run: ScenarioRun, wrong: Condition, symptom: Condition | None) -> None:
    search = Scan(run.history, wrong, 0)
    if not search.found():
        run.liveness.settle()
    if not search.found():
        run.history.cursor = search.moment
        return
    expected = f"at no moment: {wrong.claim}"
    if symptom is not None:
        sign = Scan(run.history, symptom, search.moment)
        if run.waiter.until(sign.found, timeouts.scaled(run.liveness.patience)):
            run.liveness.prove()
            raise Symptom(expected, symptom.facts(sign.moment))
    raise run.remarks.wrong_state(expected, wrong.facts(search.moment), wrong.about)


def provoked(reaction: Condition) -> bool:
    """Whether the subject reacts so. A correct one may not, so a quiet retry interval means no."""
    require_conditions(reaction)
    run = running()
    for fault in run.faults.injected:
        fault.optional |= not fault.lifted
    if not (taken := run.liveness.await_or_quiet(reaction, run.liveness.retry_seconds)):
        run.history.act(Note(f"the subject was not provoked: {reaction.claim}"))
    return taken


def settle(*, canary: bool = True) -> None:
    """Wait until the subject has caught up and gone quiet. Go without the canary if a held call blocks it."""
    run = running()
    run.liveness.settle(canary=canary)
    run.history.cursor = run.history.now


def let_time_pass(seconds: float, why: str) -> None:
    """Outlast a timer inside the subject, which nothing outside can see. Never use this to win a race."""
    _require_seconds(seconds)
    run = running()
    run.waiter.until(lambda: False, seconds)
    run.history.act(Note(f"{seconds:g} s passed: {why}"))


def _require_seconds(seconds: object) -> None:
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise ValueError("seconds must be a number, and not negative")
