"""A sample is deleted after the controller's first write for it, another after the second, and so on."""

from contextlib import nullcontext

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import disturb, ordinary_life, work_for_samples
from lastrites.contract.operator import Operator
from lastrites.errors import NotApplicable
from lastrites.history.entries import Write

_MOST_WRITES = 5


def delete_after_each_write(operator: Operator, *, crash: bool) -> None:
    run, is_work = operator.run, work_for_samples(operator)
    life = ordinary_life(operator, "first").life
    entries = run.history.entries[life.began : life.ready]
    writes = [each for each in entries if isinstance(each, Write) and each.actor in operator.samples.actors]
    if not (count := sum(map(is_work, writes))):
        raise NotApplicable(f"{operator.name} makes no write for a new sample that could be held")

    for nth in range(1, min(count, _MOST_WRITES) + 1):
        slow = disturb(operator, "hold-reply", "the replies to the writes", is_work, nth)
        with run.steps(f"another sample is created, and the controller's write number {nth} lands"):
            sample = operator.submit_again(f"cut{nth}")
            run.liveness.await_or_quiet(slow.answered, run.liveness.retry_seconds)

        then = ", which is killed and started again" * crash
        with run.steps(f"it is deleted before the reply reaches the controller{then}"):
            sample.delete()
            with operator.stopped() if crash else nullcontext():
                slow.release()

        Ending(operator, sample).all_goes()
