"""The deletion contract: what any controller must get right, whatever its objects mean."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

import pytest

from lastrites.history.entries import Write
from lastrites.history.traps import Trap
from lastrites.kube.api import tolerating
from lastrites.own.declare import fixture_name
from lastrites.own.sample import Sample
from lastrites.own.world import Operator
from lastrites.plugin.scenarios import SUBJECTS
from lastrites.scenario.assertions import eventually, never, settle
from lastrites.scenario.conditions import Condition, all_of
from lastrites.scenario.faults import Fault
from lastrites.scenario.objects import HOLD, Object
from lastrites.scenario.stage import Stage
from lastrites.scenario.steps import Steps

# The namespace controller waits this long before it starts on a namespace.
_NAMESPACE_DELAY_SECONDS = 5


class DeletionContract:
    """Subclass it as `Test...`, and set `subject` to the name that `declare_subject` was given."""

    subject: ClassVar[str]

    def __init_subclass__(cls) -> None:
        name = fixture_name(str(getattr(cls, "subject", "")))
        if name not in SUBJECTS:
            declared = ", ".join(sorted(each.name for each in SUBJECTS.values())) or "none"
            raise pytest.Collector.CollectError(
                f"{cls.__name__}.subject must be a name given to declare_subject. Declared so far: {declared}"
            )
        if "subject" in vars(cls):
            pytest.mark.usefixtures(name)(cls)

    @pytest.fixture
    def under_test(self, request: pytest.FixtureRequest) -> Operator:
        operator: Operator = request.getfixturevalue(fixture_name(self.subject))
        return operator

    @pytest.mark.workload
    def test_deleted_cleanly(self, under_test: Operator, step: Steps) -> None:
        """An object that the controller has taken up must go when it is deleted, and take its dependents."""
        with step("the sample is created"):
            sample = under_test.submit()

        with step("the controller takes it up and settles"):
            eventually(under_test.reconciled(sample), seconds=under_test.timeout_seconds)
            settle(canary=False)

        with step("it is deleted"):
            sample.delete()

        _all_goes(under_test, sample, step)

    def test_deleted_before_its_first_reconcile(self, under_test: Operator, step: Steps) -> None:
        """An object that goes before the controller's first write has landed must leave nothing behind."""
        stage = Stage.current()
        stage.needs_own_subject("hold the controller's first write")

        with step("the sample is created, and the controller's first write is slow to arrive"):
            trap = _trap(lambda write: write.actor == under_test.name and _is_work(write))
            slow = Fault(stage, f"hold the writes of {under_test.name}", trap)
            sample = under_test.submit()
            writing = Condition(
                f"{under_test.name} writes", lambda moment: bool(trap.caught), lambda moment: []
            )
            eventually(writing, seconds=under_test.timeout_seconds)

        with step("it is deleted, and then the write arrives"):
            sample.delete()
            slow.release()

        _all_goes(under_test, sample, step)

    def test_deleted_while_the_controller_is_down(self, under_test: Operator, step: Steps) -> None:
        """A deletion that the controller did not see happen must be finished when it comes back."""
        Stage.current().needs_own_subject(f"stop {under_test.name}")
        sample = _settled_sample(under_test, step)

        with step("the controller is killed, and the sample is deleted"):
            under_test.controller.stop()
            sample.delete()

        with step("the controller starts again"):
            under_test.controller.start()

        _all_goes(under_test, sample, step)

    def test_deleted_while_a_foreign_finalizer_holds_it(self, under_test: Operator, step: Steps) -> None:
        """The controller must leave another's finalizer alone, and not take a held object for a new one."""
        sample = _settled_sample(under_test, step)

        with step("another controller adds its finalizer, and the sample is deleted"):
            sample.hold()
            sample.delete()

        with step("the other finalizer stays"):
            robbed = sample.gone | (sample.terminating & ~sample.has_finalizer(HOLD))
            never(robbed.meaning(f"{sample} has lost the finalizer {HOLD}"))

        with step("it changes while it is held, and is not given a finalizer again"):
            sample.annotate("lastrites.example/note", "changed")
            never(robbed | sample.write_refused("no new finalizers can be added"))

        with step("the other finalizer is removed"):
            sample.release()

        _all_goes(under_test, sample, step)

    def test_deleted_with_its_namespace(self, under_test: Operator, step: Steps) -> None:
        """Clean-up must finish in a namespace that is being emptied, and in which nothing can be created."""
        if not under_test.kind.namespaced:
            pytest.skip(f"a {under_test.kind.name} is in no namespace")
        sample = _settled_sample(under_test, step)

        with step("its namespace is emptied before the controller hears of it"), _lagging(under_test):
            under_test.cluster.own_namespace().delete()
            eventually(~sample.live, seconds=under_test.timeout_seconds + 4 * _NAMESPACE_DELAY_SECONDS)

        _all_goes(under_test, sample, step)

    def test_recreated_under_the_same_name(self, under_test: Operator, step: Steps) -> None:
        """A new object with an old name must be served as the old one was, and outlive its clean-up."""
        stage, patience = Stage.current(), under_test.timeout_seconds
        old = _settled_sample(under_test, step)
        complete = stage.history.now

        with step("it is deleted, and the garbage collector is slow to follow"):
            slow = _hold_the_collector(old)
            old.delete()
            eventually(old.gone, seconds=patience)
            if not under_test.cluster.plane.sees_every_writer:
                # This collector cannot be held, and a race with it would give another verdict each time.
                eventually(old.has_no_dependents, seconds=patience)

        with step("it is created again, and then the collector catches up"):
            new = under_test.submit()
            under_test._await_quiet()
            slow.release()

        with step("the new object is served as the old one was"):
            served = under_test.reconciled(new) & new.live & new.is_equipped_like(old, complete)
            eventually(served, seconds=patience)
            settle()
            eventually(served, seconds=patience)

        with step("it is deleted too"):
            new.delete()

        _all_goes(under_test, new, step)

    def test_leaves_no_dependents(self, under_test: Operator, step: Steps) -> None:
        """When the dependents go first, as in a foreground deletion, none may stay or be made again."""
        sample = _settled_sample(under_test, step)

        with step("it is deleted in the foreground, and what it owns goes first"), _lagging(under_test):
            owned = _owned(sample)
            # The collector races with itself over dependents that do not block, and may pass them by.
            loose = [each for each in owned if not _blocks_its_owner(each)]
            sample.delete(propagation="Foreground")
            for each in loose:
                with tolerating(404, 409):
                    each.delete()
            eventually(all_of(~each.live for each in (sample, *owned)), seconds=under_test.timeout_seconds)

        _all_goes(under_test, sample, step)


def _settled_sample(operator: Operator, step: Steps) -> Sample:
    with step("the controller has taken up the sample and settled"):
        return operator.create()


def _all_goes(operator: Operator, sample: Sample, step: Steps) -> None:
    with step("the sample goes"):
        eventually(sample.gone, seconds=operator.timeout_seconds)

    with step("its dependents go, and none comes back"):
        eventually(sample.has_no_dependents, seconds=operator.timeout_seconds)
        settle()
        eventually(sample.has_no_dependents, seconds=operator.timeout_seconds)


@contextmanager
def _lagging(operator: Operator) -> Iterator[None]:
    """Keep news from the controller, so that it meets the worst order of events every time."""
    trap = _trap(lambda write: write.actor == operator.name and write.verb == "watch")
    lag = Fault(Stage.current(), f"hold the watches of {operator.name}", trap)
    yield
    settle(canary=False)
    lag.release()


def _hold_the_collector(sample: Sample) -> Fault:
    """Hold only deletes that follow the sample's end, so that no controller can be waiting for them."""
    stage, owned = Stage.current(), {(each.kind.plural, each.name) for each in _owned(sample)}
    trap = _trap(
        lambda write: (
            write.actor != stage.subject.name
            and write.verb == "delete"
            and (write.resource, write.name) in owned
        )
    )
    return Fault(stage, "hold the garbage collector's deletes", trap)


def _owned(sample: Sample) -> list[Object]:
    """The dependents that are the garbage collector's to delete."""
    return [
        each
        for each in sample.dependents
        if [owner["uid"] for owner in each.latest["metadata"].get("ownerReferences", [])] == [sample.uid]
        and (each.kind.namespaced or not sample.kind.namespaced)
    ]


def _blocks_its_owner(dependent: Object) -> bool:
    return any(owner.get("blockOwnerDeletion") for owner in dependent.latest["metadata"]["ownerReferences"])


def _trap(holds: Callable[[Write], bool]) -> Trap:
    return Trap("hold", lambda prey: isinstance(prey, Write) and holds(prey), times=None)


def _is_work(write: Write) -> bool:
    return write.verb != "watch" and write.resource != "events"
