"""Assertions over the running scenario's history. Each wait wakes when something is recorded."""

import time

from lastrites import timeouts
from lastrites.history.entries import Note
from lastrites.scenario.conditions import Condition, Search
from lastrites.scenario.outcomes import Symptom, WrongState
from lastrites.scenario.stage import Stage


def eventually(
    expected: Condition, *, symptom: Condition | None = None, seconds: float | None = None
) -> None:
    """Wait until `expected` has held, at any moment since the scenario last acted or waited.

    `symptom` is the known bug's own wrong state. Only that, never a timeout, counts as a reproduction.
    """
    stage = Stage.current()
    history, patience = stage.history, timeouts.scaled(seconds or stage.assertion_seconds)
    search = Search(history, expected, stage.cursor)

    def shows() -> bool:
        return symptom is not None and symptom.holds(history.now)

    deadline = stage.clock() + patience
    while stage.wait(lambda: search.found() or shows(), deadline - stage.clock()) and not search.found():
        assert symptom is not None
        stage.settle()
        if not stage.bug_was_seen_here:
            stage.wait(lambda: search.found() or not shows(), 2 * stage.retry_seconds)
        moment = history.now
        if not search.found() and symptom.holds(moment):
            raise Symptom(expected.claim, symptom.facts(moment))
    if not search.found():
        stage.prove_alive()
    if not search.found():
        raise WrongState(f"{expected.claim}, within {patience:g} s", expected.facts(history.now))
    stage.cursor = search.moment


def never(wrong: Condition, *, symptom: Condition | None = None) -> None:
    """Let the subject settle, then assert that `wrong` has held at no moment of the scenario so far."""
    stage = Stage.current()
    search = Search(stage.history, wrong, 0)
    if not search.found():
        stage.settle()
    if not search.found():
        stage.cursor = search.moment
        return
    expected = f"at no moment: {wrong.claim}"
    if symptom is not None:
        sign = Search(stage.history, symptom, search.moment)
        if stage.wait(sign.found, timeouts.scaled(timeouts.ASSERTION)):
            stage.prove_alive()
            raise Symptom(expected, symptom.facts(sign.moment))
    raise WrongState(expected, wrong.facts(search.moment))


def provoked(bait: Condition) -> bool:
    """Whether the subject takes a bait. A correct one may not, so a quiet retry interval means no."""
    stage = Stage.current()
    search, began = Search(stage.history, bait, stage.cursor), time.monotonic()

    def ignored() -> bool:
        return min(stage.history.quiet_seconds, time.monotonic() - began) >= stage.retry_seconds

    stage.wait(lambda: search.found() or ignored(), timeouts.scaled(timeouts.ASSERTION))
    if taken := search.found():
        stage.cursor = search.moment
    else:
        stage.act(Note(f"the bait was not taken: {bait.claim}"))
    return taken


def settle(*, canary: bool = True) -> None:
    """Wait until the subject has caught up and gone quiet. Go without the canary if a held call blocks it."""
    stage = Stage.current()
    stage.settle(canary=canary)
    stage.cursor = stage.history.now


def let_time_pass(seconds: float, why: str) -> None:
    """Outlast a timer inside the subject, which nothing outside can see. Never use this to win a race."""
    stage = Stage.current()
    stage.wait(lambda: False, seconds)
    stage.act(Note(f"{seconds:g} s passed: {why}"))
