"""The moves that several checks make."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lastrites.contract.ending import Ending
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.facts.objects import owner_uids
from lastrites.history.entries import Write
from lastrites.kube.api import tolerating
from lastrites.kube.manifests import blaming
from lastrites.names import SCENARIO
from lastrites.proxy.faults import Action, Fault
from lastrites.scenario.objects import Object


def ready_sample(operator: Operator) -> Sample:
    with operator.run.steps("the sample is ready, and the controller has settled"):
        return operator.create()


def unready_sample(operator: Operator, name: str) -> Sample:
    """From --unready-sample, once the controller has tried it."""
    template = replace(operator.template.with_file(operator.run.build.unready_sample), can_be_ready=False)
    with blaming(template.sample):
        sample = operator.samples.submit(operator.cluster.unique(name), template, again=True)
    operator.readiness.await_a_try(sample)
    return sample


def ordinary_life(operator: Operator, name: str) -> Sample:
    """It shows that the controller works, and what it makes once for all samples."""
    with operator.run.steps("a sample that is left alone becomes ready, and is deleted"):
        sample = operator.await_ready(operator.submit_again(name))
        sample.delete()
    Ending(operator, sample).all_goes()
    return sample


def disturb(
    operator: Operator, action: Action, what: str, which: Callable[[Write], bool], nth: int = 1
) -> Fault:
    """From the controller's `nth` such request on. A check that needs it to fire looks for that itself."""
    return operator.run.faults.inject(
        f"{action} {what} of {operator.name}",
        action,
        lambda it: isinstance(it, Write) and it.actor in operator.samples.actors and which(it),
        nth=nth,
        times=None,
        optional=True,
    )


@contextmanager
def lagging(operator: Operator) -> Iterator[None]:
    """Keep news from the controller, so that it meets the worst order of events every time."""
    lag = disturb(operator, "hold", "the watches", lambda write: write.verb == "watch")
    try:
        yield
        operator.run.liveness.await_quiet()
    finally:
        lag.release()


@contextmanager
def held(*objects: Object) -> Iterator[None]:
    """By another controller's finalizer. Even after a failure it goes, or it would be named as the cause."""
    for each in objects:
        each.hold()
    try:
        yield
    finally:
        for each in objects:
            with tolerating(404):
                each.release()


def owned_by(sample: Sample) -> list[Object]:
    """The dependents that are the garbage collector's to delete."""
    return [
        each
        for each in sample.dependents
        if owner_uids(each.latest) == [sample.uid] and (each.kind.namespaced or not sample.kind.namespaced)
    ]


def is_work(write: Write) -> bool:
    """A controller that cannot keep its Lease gives up. Deleting one is clean-up like any other."""
    keeps_a_lease = write.key.is_lease and write.verb != "delete"
    return write.verb != "watch" and write.resource != "events" and not keeps_a_lease


def work_for_samples(operator: Operator) -> Callable[[Write], bool]:
    """Ask before there is a sample: what the controller has written to by then, it may at any time."""
    entries = operator.run.history.entries[:]
    known = {each.key for each in entries if isinstance(each, Write) and each.actor != SCENARIO}
    return lambda write: is_work(write) and write.key not in known
