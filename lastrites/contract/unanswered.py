"""A controller that waits for a call which lastrites has refused is not shown to be at fault."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lastrites.contract.sample import Sample
from lastrites.errors import LastritesError
from lastrites.facts.outside import calls, for_pods, refused_work
from lastrites.facts.status import health
from lastrites.history.entries import Call
from lastrites.scenario.outcomes import WrongState


@contextmanager
def excused_if(waits: Callable[[WrongState], bool]) -> Iterator[None]:
    try:
        yield
    except WrongState as wrong:
        if waits(wrong):
            raise LastritesError(
                f"it may go on once its calls are answered, so this proves nothing\n{wrong}"
            ) from None
        raise


def waits_for_its_pods(sample: Sample) -> bool:
    return health(sample.latest) != "ready" and bool(_refused_for_pods(sample, sample.since))


def waits_in_its_clean_up(sample: Sample) -> bool:
    """What it also asked its Pods before the deletion, such as their health, is no part of that."""
    history, deletion = sample.cluster.history, sample.deletion
    if not deletion or sample.last_revision.deleted:
        return False
    usual = {_purpose(each) for each in calls(history.entries[: deletion.index])}
    if any(_purpose(each) not in usual for each in _refused_for_pods(sample, deletion.index)):
        return True
    since = list(calls(history.entries[deletion.index :]))
    elsewhere = {each.index for each in since} - {each.index for each in for_pods(history, since)}
    work = [*refused_work(history, deletion.index), *(each for each in since if each.names_an_object)]
    return any(each.index in elsewhere for each in work)


def _refused_for_pods(sample: Sample, since: int) -> list[Call]:
    """One that has gone would answer in no cluster."""
    history = sample.cluster.history
    refused = (each for each in calls(history.entries[since:]) if each.phase == "refused")
    return for_pods(history, refused, live=True)


def _purpose(call: Call) -> tuple[str, str, str]:
    """Not its host, as a Pod's address changes."""
    return call.method, call.port, call.path
