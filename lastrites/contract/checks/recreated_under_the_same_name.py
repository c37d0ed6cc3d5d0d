"""A new object with an old name must be served as the old one was, and outlive its clean-up."""

from collections import Counter
from collections.abc import Callable

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect, expect_to_be
from lastrites.contract.hardships import owned_by, ready_sample
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.contract.unanswered import excused_if, waits_for_its_pods
from lastrites.environment.control_plane import Capability
from lastrites.facts.objects import is_live, owner_uids
from lastrites.facts.problems import Problem
from lastrites.history.entries import Key, Revision, Write
from lastrites.names import OUTSIDE
from lastrites.proxy.faults import Fault
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Know a dependent by its owner's UID, not by its name, and watch for it to go."


def perform(operator: Operator, step: Steps) -> None:
    run, patience = operator.run, timeouts.scaled(operator.timeout_seconds)
    old = ready_sample(operator)
    wanted, needs_a_write = _equipment(old), operator.readiness.acted_on(old).holds(run.history.now)

    with step("it is deleted, and the garbage collector is slow to follow"):
        slow = _hold_the_collector(operator, old)
        old.delete()
        # A finalizer may rightly wait for the collector, which must not be held against it.
        run.waiter.until(lambda: old.last_revision.deleted or slow.caught, patience)
        if not run.waiter.until_true(old.gone, run.liveness.retry_seconds):
            slow.release()
        Ending(operator, old).sample_goes()
        if not operator.cluster.plane.can(Capability.SEE_EVERY_WRITE):
            # This collector cannot be held, and a race with it would give another verdict each time.
            run.waiter.until_true(old.has_no_dependents, patience)
        is_kept = OUTSIDE in run.subject.keeps or any(
            it.key.kind in run.subject.keeps for it in old.dependents_at(run.history.now)
        )

    with step("it is created again, and then the collector catches up"):
        new = operator.submit_again()
        operator.readiness.await_a_try(new)
        slow.release()

    with step("the new object is served as the old one was"):
        ready = (
            operator.reconciled(new) if needs_a_write and not is_kept else operator.readiness.says_ready(new)
        )
        for _ in ("at first", "once the collector has finished"):
            expect_to_be(operator, new, (ready & new.live).meaning(f"the new {new} is ready"), "unserved")
            run.liveness.await_quiet(run.liveness.retry_seconds if is_kept else None)
        got = _equipment(new, old)
        if not is_kept:
            _expect_equipment(operator, new, wanted, lambda: _equipment(new, old), operator.timeout_seconds)

    with step("it is deleted too"):
        new.delete()

    Ending(operator, new).all_goes()
    if is_kept and _census(wanted) - _census(got):
        with step(
            "work whose result was kept need not be repeated, so a third is made at leisure, to compare"
        ):
            third = operator.await_ready(operator.submit_again())
            _expect_equipment(operator, new, _equipment(third), lambda: got, 0)
            third.delete()
        Ending(operator, third).all_goes()


def _equipment(sample: Sample, predecessor: Sample | None = None) -> list[Revision]:
    live = filter(is_live, sample.dependents_at(sample.cluster.history.now))
    return [each for each in live if not predecessor or owner_uids(each.object) != [predecessor.uid]]


def _census(revisions: list[Revision]) -> Counter[Key]:
    return Counter(each.key.of_its_kind for each in revisions)


def _expect_equipment(
    operator: Operator, new: Sample, wanted: list[Revision], got: Callable[[], list[Revision]], seconds: float
) -> None:
    is_its_work = operator.samples.ownership.was_created_by_the_subject
    own_kinds = {each.key.of_its_kind for each in wanted if is_its_work(each.key)}

    def lacks() -> list[Problem]:
        """It goes without saying that there is no Pod where there is no Deployment."""
        kinds = list(_census(wanted) - _census(got()))
        first = [each for each in kinds if each in own_kinds] or kinds
        return [Problem("unserved", kind, tuple(got()), sample=new.key) for kind in first]

    claim = f"the new {new} has as many dependents of each kind as its like"
    with excused_if(lambda wrong: own_kinds >= {it.key for it in wrong.problems} and waits_for_its_pods(new)):
        expect(operator, claim, lacks, within=seconds)


def _hold_the_collector(operator: Operator, sample: Sample) -> Fault:
    owned, actors = {each.key for each in owned_by(sample)}, operator.samples.actors
    return operator.run.faults.inject(
        "hold the garbage collector's deletes",
        "hold",
        lambda it: (
            isinstance(it, Write) and it.actor not in actors and it.verb == "delete" and it.key in owned
        ),
        times=None,
        optional=True,
    )
