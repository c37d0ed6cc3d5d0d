"""The moves that several checks make with the controller's calls outside."""

from contextlib import nullcontext

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ordinary_life
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.outside import writes
from lastrites.history.conditions import occurred
from lastrites.history.entries import Call
from lastrites.names import OUTSIDE
from lastrites.proxy.faults import Action, Fault

_MOST_CREATIONS = 3


def disturb_calls(operator: Operator, action: Action, *, only_writes: bool) -> Fault:
    return operator.run.faults.inject(
        f"{action} the {'writes' if only_writes else 'calls'} of {operator.name} outside",
        action,
        lambda it: isinstance(it, Call) and it.server == OUTSIDE and (it.may_write or not only_writes),
        times=None,
        optional=True,
    )


def things_made(operator: Operator, sample: Sample) -> int:
    """For one that was left alone. With none, the check is skipped."""
    if not operator.outside.is_judged:
        raise NotApplicable(f"{operator.name} is said to keep what it makes outside")
    if not (made := operator.outside.things_of(sample, sample.life.ready or 0)):
        operator.outside.refuse_a_blind_pass(operator.samples.all)
        raise NotApplicable("the inventory shows nothing that is made for one sample alone")
    return len(made)


def delete_after_each_creation(operator: Operator, *, crash: bool) -> None:
    """One sample is cut short when its first thing has been made, another at its second, and so on."""
    count, made = things_made(operator, ordinary_life(operator, "first")), 0
    for attempt in range(1, _MOST_CREATIONS + 1):
        if (now := _cut_short(operator, f"cut{attempt}", made + 1, crash=crash)) is None:
            if not made:  # the service lists a thing only some time after its reply
                _cut_short(operator, "cut", 0, crash=crash)
            return
        if (made := now) >= count:
            return


def _cut_short(operator: Operator, name: str, things: int, *, crash: bool) -> int | None:
    """At the first reply by which so many things exist. Returns how many did, if there was such a reply."""
    run, made = operator.run, None
    with run.steps("another sample is created, and something is made for it outside"):
        slow = disturb_calls(operator, "hold-reply", only_writes=True)
        sample = operator.submit_again(name)
        while made is None and _holds_a_reply(operator, slow):
            run.clusters.catch_up_outside()
            if len(present := operator.outside.things_of(sample, run.history.now)) >= things:
                made = len(present)
            else:
                passed, slow = slow, disturb_calls(operator, "hold-reply", only_writes=True)
                passed.lift()

    then = "the controller is killed and started again" if crash else "the reply is lost"
    with run.steps(f"it is deleted, and {then}"):
        sample.delete()
        run.liveness.await_quiet()
        with operator.stopped() if crash else nullcontext():
            slow.fail()

    Ending(operator, sample).all_goes()
    return made


def _holds_a_reply(operator: Operator, fault: Fault) -> bool:
    run = operator.run
    answered = occurred(run.history, "a write is answered", lambda it: bool(writes([it])), since=fault.since)
    return run.liveness.await_or_quiet(answered, run.liveness.retry_seconds)
