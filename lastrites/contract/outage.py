"""How long an outage must last. A client may retry on its own, and hide it from the controller."""

from lastrites import timeouts
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.facts.objects import controller_finalizers
from lastrites.facts.status import failures
from lastrites.history.entries import Write
from lastrites.proxy.faults import Fault


def outlast_its_client(operator: Operator, sample: Sample, outage: Fault) -> float:
    """Wait until the controller has given up, or has seen the error and kept its finalizer.

    With no sign of either it outlasts a client's retries. Returns its length, which a back-off may match.
    """
    run, history, retry = operator.run, operator.run.history, operator.run.liveness.retry_seconds
    done = sample.gone & sample.has_no_dependents
    run.waiter.until(
        lambda: outage.caught or done.holds(history.now), timeouts.scaled(operator.timeout_seconds)
    )
    if not outage.caught:
        return 0
    began = history.seconds

    def has_seen_the_error() -> bool:
        """Of what it has tried last: a controller that ignores one error goes on to the next."""
        firsts = {
            each.key if isinstance(each, Write) else each.request: each for each in reversed(outage.caught)
        }
        since = max(each.index for each in firsts.values()) + 1
        if min(each.index for each in firsts.values()) < 0:  # it is yet to be recorded
            return False
        told = [
            each.signs[0] for each in operator.readiness.failures(sample, since) if each.ended_a_reconcile
        ]
        told += [each for each in sample.revisions if each.index >= since and failures(each.object)]
        return any(history.seconds - each.seconds >= retry for each in told)

    def has_given_up() -> bool:
        last = sample.last_revision
        return (last.deleted or not controller_finalizers(last.object)) and history.seconds - began >= retry

    run.waiter.until(
        lambda: has_given_up() or has_seen_the_error(), 1.5 * timeouts.scaled(operator.timeout_seconds)
    )
    return history.seconds - began
