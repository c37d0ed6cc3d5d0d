"""The deletion contract: what any controller must get right, whatever its objects mean. A file is a check."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol

import pytest

from lastrites.contract.checks import (
    deleted_after_a_crash_in_a_call_outside,
    deleted_after_a_crash_in_mid_reconcile,
    deleted_after_a_lost_reply_from_outside,
    deleted_after_an_upgrade,
    deleted_after_its_spec_changed,
    deleted_after_what_it_refers_to,
    deleted_as_the_last_user,
    deleted_before_its_first_reconcile,
    deleted_beside_a_namesake,
    deleted_beside_a_sibling,
    deleted_cleanly,
    deleted_in_mid_reconcile,
    deleted_when_it_has_already_gone_outside,
    deleted_while_a_foreign_finalizer_holds_it,
    deleted_while_its_clean_up_fails,
    deleted_while_paused,
    deleted_while_the_controller_is_down,
    deleted_while_the_outside_is_down,
    deleted_while_unready,
    deleted_with_its_namespace,
    deleted_with_the_orphan_policy,
    deleted_without_what_it_refers_to,
    leaves_no_dependents,
    recreated_under_the_same_name,
    uninstalled_after_its_objects,
    uninstalled_before_its_objects,
)
from lastrites.contract.ending import judge_outside
from lastrites.contract.needs import Need
from lastrites.contract.operator import Operator
from lastrites.contract.readiness import NotReady
from lastrites.deploy.registry import SUBJECTS, fixture_of
from lastrites.environment.simulated.kubelet import KEEP_RUNNING
from lastrites.errors import NotApplicable
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun
from lastrites.scenario.steps import Steps


class Check(Protocol):
    """A module, whose docstring is its claim."""

    __name__: str

    @property
    def NEEDS(self) -> Sequence[Need]: ...

    @property
    def CURE(self) -> str: ...

    def perform(self, operator: Operator, step: Steps) -> None: ...


def _method(check: Check) -> Callable[["DeletionContract", Operator, Steps], None]:
    def test(self: "DeletionContract", under_test: Operator, step: Steps) -> None:
        try:
            check.perform(under_test, step)
            judge_outside(under_test)
        except WrongState as wrong:
            wrong.cure = wrong.cure or check.CURE
            raise
        except NotReady as obstacle:
            if len(under_test.samples.all) == 1 and not under_test.readiness.has_served:
                self._never_ready[self._sample_file] = under_test.run.redactor.text(str(obstacle))
            raise
        if not any(each.had_something_to_lose for each in under_test.samples.all):
            under_test.run.remarks.untested.append(
                "the sample had no finalizer and no dependent: give a --sample for which more is made"
            )
        if any(each.undisturbed and each.had_finished for each in under_test.samples.all):
            under_test.run.remarks.untested.append(
                "a deletion while its Jobs run, as simulated ones finish at once: "
                f'annotate its Pod templates with {KEEP_RUNNING}: "true"'
            )

    test.__name__, test.__doc__ = f"test_{check.__name__.rpartition('.')[2]}", check.__doc__
    test.__qualname__ = f"DeletionContract.{test.__name__}"
    vars(test)["needs"] = check.NEEDS
    return test


class DeletionContract:
    """Subclass it as `Test...`, and set `subject` to the name that `declare_subject` was given."""

    subject: ClassVar[str]
    # Why, by sample file. The other checks would only wait as long for the same.
    _never_ready: ClassVar[dict[object, str]]
    _sample_file: object = None

    # The plainest comes first, then the slowest, and last those that change the installation.
    test_deleted_cleanly = pytest.mark.workload(_method(deleted_cleanly))
    test_deleted_with_its_namespace = _method(deleted_with_its_namespace)
    test_deleted_after_a_crash_in_mid_reconcile = _method(deleted_after_a_crash_in_mid_reconcile)
    test_deleted_in_mid_reconcile = _method(deleted_in_mid_reconcile)
    test_deleted_while_its_clean_up_fails = _method(deleted_while_its_clean_up_fails)
    test_leaves_no_dependents = _method(leaves_no_dependents)
    test_deleted_beside_a_namesake = _method(deleted_beside_a_namesake)
    test_deleted_beside_a_sibling = _method(deleted_beside_a_sibling)
    test_deleted_while_a_foreign_finalizer_holds_it = _method(deleted_while_a_foreign_finalizer_holds_it)
    test_deleted_as_the_last_user = _method(deleted_as_the_last_user)
    test_recreated_under_the_same_name = _method(recreated_under_the_same_name)
    test_deleted_while_the_controller_is_down = _method(deleted_while_the_controller_is_down)
    test_deleted_before_its_first_reconcile = _method(deleted_before_its_first_reconcile)
    test_deleted_after_what_it_refers_to = _method(deleted_after_what_it_refers_to)
    test_deleted_without_what_it_refers_to = _method(deleted_without_what_it_refers_to)
    test_deleted_while_unready = _method(deleted_while_unready)
    test_deleted_after_its_spec_changed = _method(deleted_after_its_spec_changed)
    test_deleted_while_paused = _method(deleted_while_paused)
    test_deleted_with_the_orphan_policy = _method(deleted_with_the_orphan_policy)
    test_deleted_while_the_outside_is_down = _method(deleted_while_the_outside_is_down)
    test_deleted_when_it_has_already_gone_outside = _method(deleted_when_it_has_already_gone_outside)
    test_deleted_after_a_lost_reply_from_outside = _method(deleted_after_a_lost_reply_from_outside)
    test_deleted_after_a_crash_in_a_call_outside = _method(deleted_after_a_crash_in_a_call_outside)
    test_uninstalled_after_its_objects = _method(uninstalled_after_its_objects)
    test_uninstalled_before_its_objects = _method(uninstalled_before_its_objects)
    test_deleted_after_an_upgrade = _method(deleted_after_an_upgrade)

    def __init_subclass__(cls) -> None:
        cls._never_ready = {}
        name = fixture_of(str(getattr(cls, "subject", "")))
        if name is None:
            declared = ", ".join(sorted(each.name for each in SUBJECTS.values())) or "none"
            raise pytest.Collector.CollectError(
                f"{cls.__name__}.subject must be a name given to declare_subject. Declared so far: {declared}"
            )
        if "subject" in vars(cls):
            pytest.mark.usefixtures(name)(cls)

    @pytest.fixture(autouse=True)
    def lastrites_needs(
        self, request: pytest.FixtureRequest, lastrites_run: ScenarioRun, sample_file: object
    ) -> None:
        if (needs := getattr(request.function, "needs", None)) is None:
            return
        for need in needs:
            if not need.is_met(lastrites_run.build):
                raise NotApplicable(need.lack)
        self._sample_file = sample_file
        if sample_file in self._never_ready:
            raise NotReady(self._never_ready[sample_file])

    @pytest.fixture
    def under_test(self, request: pytest.FixtureRequest) -> Operator:
        started = request.getfixturevalue(str(fixture_of(self.subject)))
        return started if isinstance(started, Operator) else Operator(request.getfixturevalue("cluster"))
