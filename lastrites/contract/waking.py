"""A controller whose next try is minutes away has not failed. It is woken, or waited for."""

from collections.abc import Sequence

from lastrites import timeouts
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.errors import LastritesError
from lastrites.facts.outside import unanswered
from lastrites.facts.refusals import standing_refusals
from lastrites.history.conditions import all_of
from lastrites.history.entries import Call, Entry, Write
from lastrites.names import SCENARIO

_SLOWEST_RETRY = 90  # one that a restart does not bring forward, such as kopf's after 60 s


def await_going(operator: Operator, samples: Sequence[Sample], seconds: float) -> None:
    """Return once they have gone or are shown to be stuck. Raise if that cannot be told."""
    run, gone = operator.run, all_of(each.gone for each in samples)
    retry, deadline = run.liveness.retry_seconds, run.waiter.clock() + timeouts.scaled(seconds)

    def has_gone() -> bool:
        return gone.holds(run.history.now)

    def has_promised() -> bool:
        found = (it for each in samples for it in operator.readiness.failures(each, each.since))
        return _is_put_off(operator) and any(each.promises_a_retry for each in found)

    run.waiter.until(
        lambda: has_gone() or (run.liveness.is_quiet(2 * retry) and has_promised()),
        deadline - run.waiter.clock(),
    )
    operator.reconciles.give_more_time(has_gone, seconds)
    if has_gone() or not run.build.programs or not (_is_put_off(operator) or _has_paused(operator, samples)):
        return
    promised = has_promised()
    with operator.stopped():
        pass
    run.liveness.await_quiet(retry)
    run.waiter.until(
        lambda: has_gone() or not _is_put_off(operator), timeouts.scaled(_SLOWEST_RETRY) * promised
    )
    run.waiter.until(has_gone, retry)
    if has_gone() and promised:
        run.remarks.warn(f"{operator.name} put off its next try, so it was restarted")
    elif has_gone() or (promised and _is_put_off(operator)):
        outcome = "went once it was restarted" if has_gone() else "stays"
        raise LastritesError(
            f"cannot tell whether {operator.name} ever tries again: it did not within "
            f"{timeouts.scaled(seconds):.0f} s, and the sample {outcome}. If it retries later than that, "
            "raise timeout-seconds. If it never does, that is a bug: it must return the error, or requeue"
        )


def _is_put_off(operator: Operator) -> bool:
    """lastrites failed a write or a call, and it has not been tried since."""
    history = operator.run.history
    refusals = (each.last for each in standing_refusals(history, operator.samples.actors))
    faults = [*(each.fault for each in refusals), *(each.fault for each in unanswered(history.entries[:]))]
    return "fail" in faults


def _has_paused(operator: Operator, samples: Sequence[Sample]) -> bool:
    """It began its clean-up and fell silent. One that did nothing, or keeps failing, waits for no timer."""
    history = operator.run.history

    def is_by(entry: Entry, *actors: str) -> bool:
        return isinstance(entry, Write) and entry.actor in actors and not entry.key.is_lease

    since = max(each.index for each in history.entries[:] if is_by(each, SCENARIO))
    began = any(
        is_by(each, *operator.samples.actors) or isinstance(each, Call) for each in history.entries[since:]
    )
    failures = [it for each in samples for it in operator.readiness.failures(each, since)]
    return (began or bool(failures)) and not any(each.is_a_refusal or each.signs[2:] for each in failures)
