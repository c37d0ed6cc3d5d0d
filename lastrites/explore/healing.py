"""Would the damage have gone by itself? A leak gets more time, and a subject that may be waiting is woken.

From outside, a retry that is ten minutes away looks like one that never comes. A restart makes the subject
look at everything again, so damage that outlasts one is not a retry's to mend.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from lastrites import timeouts
from lastrites.explore.actors import controllers, restart_subject
from lastrites.explore.oracles import Violation
from lastrites.explore.state import observe
from lastrites.facts.problems import stuck
from lastrites.facts.refusals import standing_refusals
from lastrites.history.entries import Call, Entry, Note
from lastrites.host.process import Crashed
from lastrites.scenario.liveness import Unsettled
from lastrites.scenario.run import ScenarioRun


def probe(run: ScenarioRun, violation: Violation, patience: float) -> Violation:
    """`patience` is how long a patient replay would wait."""
    if violation.oracle not in ("stuck", "never-converged", "leak", "differs"):
        return violation
    has_healed, usual = _healing_of(run, violation), timeouts.scaled(run.waiter.patience)
    with suppress(Crashed, Unsettled):
        if violation.oracle == "leak":
            if run.waiter.until(has_healed, timeouts.scaled(patience) - usual):
                return violation
            violation.lasting = True
        if _may_be_waiting(run, violation):
            waited = run.liveness.activity.silence
            run.history.record(Note("lastrites restarts the subject, in case its next retry is far off"))
            restart_subject(run)
            with suppress(Unsettled):
                run.liveness.settle()
            if run.waiter.until(has_healed, usual):
                return violation.undecided(waited)
    return violation


def _may_be_waiting(run: ScenarioRun, violation: Violation) -> bool:
    """One that is busy is not. One that has finished the step is, only if it has met an error."""
    if not run.liveness.is_quiet(run.liveness.retry_seconds):
        return False
    refusals = standing_refusals(run.history, controllers(run), routine=True)
    return (
        violation.oracle in ("stuck", "never-converged")
        or any(each.last.code != 404 for each in refusals)
        or any(map(_has_failed, run.history.entries))
    )


def _has_failed(entry: Entry) -> bool:
    return isinstance(entry, Call) and (entry.phase == "failed" or entry.fault == "lose-reply")


def _healing_of(run: ScenarioRun, violation: Violation) -> Callable[[], bool]:
    if violation.differences:
        state = lru_cache(maxsize=1)(lambda moment: observe(run))
        return lambda: not any(each.remains_in(state(run.history.now)) for each in violation.differences)
    if violation.problems:
        return lambda: not stuck(run.history.revisions(each.key)[-1] for each in violation.problems)
    before = observe(run)  # the workload has been broken off, so any progress counts
    return lambda: observe(run) != before
