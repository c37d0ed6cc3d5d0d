"""The deletion contract: what any controller must get right, whatever its objects mean."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar

import pytest

from lastrites import timeouts
from lastrites.contract import bystanders
from lastrites.contract.ending import NAMESPACE_SECONDS, Ending
from lastrites.contract.operator import NotReady, Operator
from lastrites.contract.sample import Sample, controller_finalizers, owner_uids
from lastrites.deploy.registry import SUBJECTS, fixture_of
from lastrites.environment.control_plane import Capability
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.conditions import Condition, Scan, all_of
from lastrites.history.entries import Write
from lastrites.kube.api import Refused, tolerating
from lastrites.names import SCENARIO
from lastrites.proxy.faults import Action, Fault
from lastrites.scenario.assertions import eventually
from lastrites.scenario.objects import HOLD, Object
from lastrites.scenario.run import ScenarioRun
from lastrites.scenario.steps import Steps


class DeletionContract:
    """Subclass it as `Test...`, and set `subject` to the name that `declare_subject` was given."""

    subject: ClassVar[str]

    def __init_subclass__(cls) -> None:
        name = fixture_of(str(getattr(cls, "subject", "")))
        if name is None:
            declared = ", ".join(sorted(each.name for each in SUBJECTS.values())) or "none"
            raise pytest.Collector.CollectError(
                f"{cls.__name__}.subject must be a name given to declare_subject. Declared so far: {declared}"
            )
        if "subject" in vars(cls):
            pytest.mark.usefixtures(name)(cls)

    @pytest.fixture
    def under_test(self, request: pytest.FixtureRequest) -> Operator:
        started = request.getfixturevalue(str(fixture_of(self.subject)))
        return started if isinstance(started, Operator) else Operator(request.getfixturevalue("cluster"))

    @pytest.mark.workload
    def test_deleted_cleanly(self, under_test: Operator, step: Steps) -> None:
        """An object that has been reconciled must go when it is deleted, and take its dependents."""
        # The explorer's stored findings name these steps.
        with step("the sample is created"):
            sample = under_test.submit()

        with step("the controller takes it up and settles"):
            under_test._await_ready(sample)

        with step("it is deleted"):
            sample.delete()

        Ending(under_test, sample).all_goes()

    def test_deleted_before_its_first_reconcile(self, under_test: Operator, step: Steps) -> None:
        """An object that goes before the controller's first write has landed must leave nothing behind."""
        run = under_test.cluster.run
        run.needs_own_subject("hold the controller's first write")

        with step("the sample is created, and the controller's first write is slow to arrive"):
            slow = _disturb(under_test, "hold", "the writes", _is_work_for_a_sample(run))
            sample = under_test.submit()
            if not run.waiter.until(lambda: slow.caught, timeouts.scaled(under_test.timeout_seconds)):
                slow.release()
                under_test._await_ready(sample, run.subject.retry_seconds)
                raise NotApplicable(f"{under_test.name} makes no write for a new sample that could be held")

        with step("it is deleted, and then the write arrives"):
            sample.delete()
            slow.release()

        Ending(under_test, sample).all_goes()

        with step("a sample that is left alone becomes ready, so the controller has caught up"):
            later = under_test._submit_again("later")
            under_test._await_ready(later)
            later.delete()

        Ending(under_test, sample, later).all_goes()

    def test_deleted_while_the_controller_is_down(self, under_test: Operator, step: Steps) -> None:
        """A deletion that the controller did not see happen must be finished when it comes back."""
        under_test.cluster.run.needs_own_subject(f"stop {under_test.name}")
        sample = _ready_sample(under_test, step)

        with step("the controller is killed, and the sample is deleted"):
            for controller in under_test.controllers:
                controller.stop()
            try:
                sample.delete()
            except Refused as refusal:
                if "webhook" not in refusal.message:
                    raise
                raise NotApplicable(
                    f"the sample cannot be deleted while the subject's webhook is down: {refusal.message}"
                ) from None

        with step("the controller starts again"):
            under_test._installation.start_controllers()

        Ending(under_test, sample).all_goes()

    def test_deleted_while_a_foreign_finalizer_holds_it(self, under_test: Operator, step: Steps) -> None:
        """The controller must leave another's finalizer alone, and not take a held object for a new one."""
        run, sample = under_test.cluster.run, _ready_sample(under_test, step)
        robbed = sample.gone | (sample.terminating & ~sample.has_finalizer(HOLD))
        robbed = robbed.meaning(f"{sample} has lost the finalizer {HOLD}")

        with _released_on_failure(sample):
            with step("another controller adds its finalizer, and the sample is deleted"):
                sample.hold()
                sample.delete()

            with step("the other finalizer stays"):
                # A controller may wait to be the last, so its own finalizer need not go yet.
                finalizing = sample.where("is being finalized", controller_finalizers)
                run.waiter.until_true(~finalizing, timeouts.scaled(under_test.timeout_seconds))
                under_test._settle()
                _has_never_held(run, robbed)

            with step("it changes while it is held, and is not given a finalizer again"):
                sample.annotate("lastrites.example/note", "changed")
                under_test._settle(run.liveness.retry_seconds)
                _has_never_held(run, robbed)
                _has_never_held(run, sample.write_refused("no new finalizers can be added"))

        with step("the other finalizer is removed"):
            sample.release()

        Ending(under_test, sample).all_goes()

    def test_deleted_with_its_namespace(self, under_test: Operator, step: Steps) -> None:
        """Clean-up must finish in a namespace that is being emptied, and in which nothing can be created."""
        if not under_test.kind.namespaced:
            pytest.skip(f"a {under_test.kind.name} is in no namespace")
        sample = _ready_sample(under_test, step)
        under_test._lineage.add_values(sample.name, [sample.namespace])

        with step("its namespace is emptied before the controller hears of it"), _lagging(under_test):
            under_test.cluster.own_namespace().delete()
            eventually(~sample.live, seconds=under_test.timeout_seconds + NAMESPACE_SECONDS)

        ending = Ending(under_test, sample)
        ending.sample_goes()
        ending.namespace_goes()
        ending.nothing_is_left()

    def test_recreated_under_the_same_name(self, under_test: Operator, step: Steps) -> None:
        """A new object with an old name must be served as the old one was, and outlive its clean-up."""
        run, patience = under_test.cluster.run, under_test.timeout_seconds
        old = _ready_sample(under_test, step)
        complete, needs_a_write = run.history.now, under_test._acted_on(old).holds(run.history.now)

        with step("it is deleted, and the garbage collector is slow to follow"):
            slow = _hold_the_collector(under_test, old)
            old.delete()
            # A finalizer may rightly wait for the collector, which must not be held against it.
            if not run.waiter.until(
                lambda: old.gone.holds(run.history.now) or slow.caught, timeouts.scaled(patience)
            ) or not run.waiter.until_true(old.gone, run.liveness.retry_seconds):
                slow.release()
            Ending(under_test, old).sample_goes()
            if not under_test.cluster.plane.can(Capability.SEE_EVERY_WRITE):
                # This collector cannot be held, and a race with it would give another verdict each time.
                run.waiter.until_true(old.has_no_dependents, timeouts.scaled(patience))

        with step("it is created again, and then the collector catches up"):
            new = under_test._submit_again("sample")
            under_test._settle()
            slow.release()

        with step("the new object is served as the old one was"):
            ready = under_test.reconciled(new) if needs_a_write else under_test._ready(new)
            served = ready & new.live & new.is_equipped_like(old, complete)
            eventually(served, seconds=patience)
            under_test._settle()
            eventually(served, seconds=patience)

        with step("it is deleted too"):
            new.delete()

        Ending(under_test, new).all_goes()

    def test_leaves_no_dependents(self, under_test: Operator, step: Steps) -> None:
        """When the dependents go first, as in a foreground deletion, none may stay or be made again."""
        sample = _ready_sample(under_test, step)

        with step("it is deleted in the foreground, and what it owns goes first"), _lagging(under_test):
            owned = _owned(sample)
            # The collector races with itself over dependents that do not block, and may pass them by.
            loose = [each for each in owned if not _blocks_its_owner(each)]
            sample.delete(propagation="Foreground")
            for each in loose:
                with tolerating(404, 409):
                    each.delete()
            eventually(all_of(~each.live for each in (sample, *owned)), seconds=under_test.timeout_seconds)

        Ending(under_test, sample).all_goes(linger=True)

    def test_deleted_while_its_clean_up_fails(self, under_test: Operator, step: Steps) -> None:
        """A clean-up that fails for a time must be tried again, and the finalizer must wait for it."""
        run = under_test.cluster.run
        run.needs_own_subject("fail the controller's writes")
        sample = _ready_sample(under_test, step)

        with step("it is deleted while the controller's writes to anything else fail"):
            outage = _disturb(
                under_test, "fail", "the clean-up", lambda write: _is_work(write) and write.key != sample.key
            )
            sample.delete()
            done = sample.gone & sample.has_no_dependents
            run.waiter.until_true(outage.fired | done, timeouts.scaled(under_test.timeout_seconds))
            if outage.caught:
                run.waiter.until(lambda: False, run.liveness.retry_seconds)

        with step("the writes succeed again"):
            outage.release()

        Ending(under_test, sample, extra_seconds=run.subject.retry_seconds).all_goes()
        if not outage.caught:
            raise NotApplicable(f"the clean-up of {under_test.name} makes no write that could fail")

    def test_deleted_beside_a_sibling(self, under_test: Operator, step: Steps) -> None:
        """Deleting one object must not harm another of its kind, or what was made for that."""
        run = under_test.cluster.run

        with step("two samples are ready"):
            began = run.waiter.clock()
            # One name begins with the other, which a careless match takes for the same.
            sibling = under_test._submit(f"{under_test.cluster.unique('sample')}-twin", {})
            under_test._await_ready(sibling)
            alone, took = run.history.now, run.waiter.clock() - began
            try:
                sample = under_test.submit()
                patience = 3 * took + 2 * run.subject.retry_seconds
                under_test._await_ready(sample, min(patience, under_test.timeout_seconds))
            except (NotReady, Refused) as obstacle:
                raise NotApplicable(f"{bystanders.NO_TWO_SAMPLES}\n{obstacle}") from None

        with step("one is deleted, and the other is unharmed"):
            harm = bystanders.harm_to(under_test, sibling, alone, beside=sample)
            sample.delete()
            went = run.waiter.until_true(sample.gone, timeouts.scaled(under_test.timeout_seconds))
            under_test._settle(run.liveness.retry_seconds)
            harm()
            eventually(under_test._ready(sibling), seconds=under_test.timeout_seconds)

        with step("the other is deleted too"):
            sibling.delete()

        Ending(under_test, sample, sibling).all_goes()
        if not went:
            raise NotApplicable(
                "the sample went only after its sibling: it may wait for something that both use"
            )

    def test_deleted_after_what_it_refers_to(self, under_test: Operator, step: Steps) -> None:
        """Clean-up must finish when the objects that the sample refers to were deleted before it."""
        companions = under_test._companions
        if not companions.all:
            pytest.skip("the sample's file holds no other object for it to refer to")
        sample = _ready_sample(under_test, step)

        with step("what it refers to is deleted, though a finalizer may keep that while it is in use"):
            if not companions.delete(companions.all):
                raise NotApplicable("the API server refuses to delete what the sample refers to")
            under_test._settle()

        with step("the sample is deleted"), tolerating(404):
            sample.delete()

        Ending(under_test, sample).all_goes()

    def test_deleted_with_the_orphan_policy(self, under_test: Operator, step: Steps) -> None:
        """An object that is deleted without its dependents must go, and they must not be tied to it again."""
        sample = _ready_sample(under_test, step)
        if not (owned := _owned(sample)):
            raise NotApplicable("the sample owns nothing that could be orphaned")

        with step("it is deleted with the orphan policy"):
            sample.delete(propagation="Orphan")

        ending = Ending(under_test, sample)
        ending.sample_goes()

        with step("what it owned stays, and so does what it refers to"):
            under_test._settle()
            bystanders.orphans_stay(under_test, sample, owned)
            ending.companions_survive()


def _ready_sample(operator: Operator, step: Steps) -> Sample:
    with step("the sample is ready, and the controller has settled"):
        return operator.create()


def _has_never_held(run: ScenarioRun, wrong: Condition) -> None:
    if (search := Scan(run.history, wrong, 0)).found():
        raise run.remarks.wrong_state(f"at no moment: {wrong.claim}", wrong.facts(search.moment))


@contextmanager
def _released_on_failure(sample: Sample) -> Iterator[None]:
    """Or the explanation of the failure would name our own finalizer as its cause."""
    try:
        yield
    except AssertionError:
        with suppress(LastritesError):
            sample.release()
        raise


@contextmanager
def _lagging(operator: Operator) -> Iterator[None]:
    """Keep news from the controller, so that it meets the worst order of events every time."""
    lag = _disturb(operator, "hold", "the watches", lambda write: write.verb == "watch")
    try:
        yield
        operator._settle()
    finally:
        lag.release()


def _hold_the_collector(operator: Operator, sample: Sample) -> Fault:
    owned = {each.key for each in _owned(sample)}
    return _inject(
        operator.cluster.run,
        "hold the garbage collector's deletes",
        "hold",
        lambda write: write.actor not in operator._actors and write.verb == "delete" and write.key in owned,
    )


def _owned(sample: Sample) -> list[Object]:
    """The dependents that are the garbage collector's to delete."""
    return [
        each
        for each in sample.dependents
        if owner_uids(each.latest) == [sample.uid] and (each.kind.namespaced or not sample.kind.namespaced)
    ]


def _blocks_its_owner(dependent: Object) -> bool:
    return any(owner.get("blockOwnerDeletion") for owner in dependent.latest["metadata"]["ownerReferences"])


def _disturb(operator: Operator, action: Action, what: str, which: Callable[[Write], bool]) -> Fault:
    description = f"{action} {what} of {operator.name}"
    return _inject(
        operator.cluster.run,
        description,
        action,
        lambda write: write.actor in operator._actors and which(write),
    )


def _inject(run: ScenarioRun, description: str, action: Action, which: Callable[[Write], bool]) -> Fault:
    return run.faults.inject(
        description,
        action,
        lambda target: isinstance(target, Write) and which(target),
        times=None,
        optional=True,
    )


def _is_work(write: Write) -> bool:
    """A controller that cannot keep its Lease gives up. Deleting one is clean-up like any other."""
    keeps_a_lease = write.key.is_lease and write.verb != "delete"
    return write.verb != "watch" and write.resource != "events" and not keeps_a_lease


def _is_work_for_a_sample(run: ScenarioRun) -> Callable[[Write], bool]:
    """What the controller has written to before there was a sample, it may write to at any time."""
    entries = run.history.entries[:]
    known = {each.key for each in entries if isinstance(each, Write) and each.actor != SCENARIO}
    return lambda write: _is_work(write) and write.key not in known
