"""What every check asserts once its samples have been deleted."""

from lastrites import timeouts
from lastrites.contract.expectations import expect, fenced, still_there
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.contract.unanswered import excused_if, waits_in_its_clean_up
from lastrites.contract.waking import await_going
from lastrites.errors import LastritesError
from lastrites.facts.lateness import deleted_late
from lastrites.facts.objects import controller_finalizers
from lastrites.facts.problems import Problem, stuck
from lastrites.history.conditions import all_of
from lastrites.history.entries import Key
from lastrites.kube.kinds import NAMESPACE, PERSISTENT_VOLUME_CLAIM
from lastrites.scenario.liveness import Unsettled
from lastrites.text import some

# The namespace controller pauses for 5 s before each pass, and needs several.
NAMESPACE_SECONDS = 20
_CURE_FOR_CLAIMS = (
    "A StatefulSet's claims stay by default. If that is meant, give --keeps PersistentVolumeClaim. "
    "If not, set its persistentVolumeClaimRetentionPolicy, or delete them under a finalizer."
)


class Ending:
    def __init__(self, operator: Operator, *samples: Sample, extra_seconds: float = 0) -> None:
        self._operator, self._samples, self._run = operator, samples, operator.run
        self._referents, self._step = operator.samples.referents, operator.run.steps
        self._patience = operator.timeout_seconds + extra_seconds

    def all_goes(self, *, linger: bool = False) -> None:
        """`linger` outlasts a retry, which may bring a dependent back."""
        self.sample_goes()
        self.nothing_is_left(linger=linger)

    def sample_goes(self) -> None:
        with self._step("the sample goes"):
            self._delete_its_users()
            await_going(self._operator, self._samples, self._patience)
            if still_there(self._samples)():
                self._operator.readiness.refuse_a_verdict_if_it_never_ran()
            claim = all_of(each.gone for each in self._samples).claim
            with excused_if(lambda _: any(map(waits_in_its_clean_up, self._samples))):
                expect(self._operator, claim, still_there(self._samples), waited=self._patience)

    def nothing_is_left(self, *, linger: bool = False) -> None:
        with self._step("its dependents go, and none comes back"):
            self._dependents_go()
            self._operator.reconciles.await_idle(self._run.liveness.retry_seconds if linger else None)
            self._dependents_go()
            if self._referents.all:
                with self._step("what it refers to is as it was"):
                    self.referents_survive()
                    self._referents_are_free()
            with self._step("its clean-up was requested before its finalizer went"):
                self._clean_up_came_first()
            self._no_entry_stays()
        for write in fenced(self._operator):
            self._run.remarks.warn(f"refused by lastrites itself: {write}")

    def referents_survive(self) -> None:
        shared = (each for each in self._referents.all if not each.is_private)
        lost = [each.object for each in shared if not (each.is_live or each.was_deleted_by_the_scenario)]
        expect(
            self._operator,
            "what the sample only refers to survives it (what is its own has {name} in its name)",
            lambda: [Problem("harmed", each.key, (each.last_revision,)) for each in lost],
            cure="Neither delete an object that the user made, nor give it an owner reference.",
        )

    def _delete_its_users(self) -> None:
        """A finalizer may rightly keep the sample for as long as another object names it."""
        run, gone = self._run, all_of(each.gone for each in self._samples)
        users = [each for each in self._referents.users_of({it.name for it in self._samples}) if each.is_live]
        if not users or run.liveness.await_or_quiet(gone, 2 * run.liveness.retry_seconds):
            return
        for each in self._referents.delete(users):
            run.remarks.warn(f"the sample stayed while {each.object} used it, so that went first")

    def _dependents_go(self) -> None:
        run, sharing = self._run, self._operator.sharing
        undecided: set[Key] = set()

        def left() -> list[Problem]:
            return [it for each in self._samples for it in sharing.left_by(each) if it.key not in undecided]

        def is_decided() -> bool:
            return not left() or sharing.has_shown_a_leak

        def is_time_to_compare() -> bool:
            is_settled = run.liveness.is_quiet() and sharing.may_all_be_shared()
            return is_settled and not self._operator.outside.may_be_going(left(), self._samples)

        patience = self._patience + NAMESPACE_SECONDS * any(
            each.key.kind == NAMESPACE.name for each in left()
        )
        deadline = run.waiter.clock() + timeouts.scaled(patience)
        try:
            run.waiter.until(lambda: is_decided() or is_time_to_compare(), timeouts.scaled(patience))
            if sharing.may_all_be_shared():
                sharing.compare()
            run.waiter.until(is_decided, deadline - run.waiter.clock())
            if sharing.may_all_be_shared(compared=True):
                sharing.remove_and_compare(self._operator.stopped)
            else:
                sharing.sift(self._operator.stopped)
        except Unsettled as obstacle:
            undecided = sharing.undecided(left(), str(obstacle))
            doubt = f"cannot tell whether all samples share {some(sorted(map(str, undecided)))}"
            if undecided and not left():
                raise LastritesError(f"{doubt}, as no later one became ready\n{obstacle}") from None
            run.remarks.warn(doubt if undecided else "no later sample became ready")
        claim = all_of(each.has_no_dependents for each in self._samples).claim
        ownership = self._operator.samples.ownership
        are_claims = all(
            (each.name, each.key.kind) == ("leaked", PERSISTENT_VOLUME_CLAIM.name)
            and not ownership.was_created_by_the_subject(each.key)
            for each in left()
        )
        expect(self._operator, claim, left, waited=patience, cure=_CURE_FOR_CLAIMS * are_claims)

    def _referents_are_free(self) -> None:
        """A finalizer may protect what is in use. What counts is whether the object can now be deleted."""
        present = [each for each in self._referents.all if not each.object.last_revision.deleted]
        if any(each.added_finalizers or not each.is_live for each in present):
            deleted = [each.object for each in self._referents.delete(present)]  # one may use another
            expect(
                self._operator,
                "what it referred to is free of the controller's finalizers",
                lambda: stuck(each.last_revision for each in deleted if controller_finalizers(each.latest)),
                within=self._patience,
                cure="Watch the users of such an object, and remove its finalizer when the last has gone.",
            )

    def _clean_up_came_first(self) -> None:
        run, ownership = self._run, self._operator.samples.ownership
        late = deleted_late(run.history, ownership, [each.life for each in self._samples])
        if run.build.programs:
            late = [each for each in late if ownership.was_created_by_the_subject(each.key)]
        expect(
            self._operator,
            "what the garbage collector will not remove is deleted before the finalizer goes",
            lambda: [each for each in late if each.key.kind not in run.subject.keeps],
            cure="Remove the finalizer last, or a restart in between leaves the rest for ever.",
        )

    def _no_entry_stays(self) -> None:
        sharing = self._operator.sharing
        lives = {each: each.life for each in self._samples}
        left = [it for each in self._samples for it in sharing.entries_left_by(each, lives[each])]
        expect(
            self._operator,
            "no entry for the sample stays in an object that it shares",
            lambda: left,
            cure="Remove the sample's entry before its finalizer, as you would delete an object.",
        )


def judge_outside(operator: Operator) -> None:
    """At the end of every check. What a sample leaves there has been judged with its other dependents."""
    expect(
        operator,
        "what was outside before the operator started is still there",
        operator.outside.harm,
        cure="Mark what you make with its owner's UID, and delete only what has that mark.",
    )
    operator.outside.refuse_a_blind_pass(operator.samples.all)
