"""What every check asserts once its sample has been deleted."""

from collections.abc import Iterator, Sequence

from lastrites import timeouts
from lastrites.contract.companions import Companion
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample, controller_finalizers, is_going, owner_uids
from lastrites.errors import LastritesError
from lastrites.history.conditions import Condition, Fact, all_of
from lastrites.history.entries import Key, Revision
from lastrites.kube.kinds import NAMESPACE, dig
from lastrites.names import OWNER_LABEL
from lastrites.scenario.assertions import eventually

# The namespace controller pauses for 5 s before each pass, and needs several.
NAMESPACE_SECONDS = 20


class Ending:
    def __init__(self, operator: Operator, *samples: Sample, extra_seconds: float = 0) -> None:
        self._operator, self._samples, self._run = operator, samples, operator.cluster.run
        self._history, self._step = self._run.history, self._run.steps
        self._patience = operator.timeout_seconds + extra_seconds

    def all_goes(self, *, linger: bool = False) -> None:
        """`linger` outlasts a retry, which may bring a dependent back."""
        self.sample_goes()
        self.nothing_is_left(linger=linger)

    def nothing_is_left(self, *, linger: bool = False) -> None:
        with self._step("its dependents go, and none comes back"):
            self._dependents_go()
            self._operator._settle(self._run.liveness.retry_seconds if linger else None)
            self._dependents_go()
            if self._operator._companions.all:
                with self._step("what it refers to is as it was"):
                    self.companions_survive()
                    self._companions_are_free()
            with self._step("its clean-up was requested before its finalizer went"):
                self._clean_up_came_first()

    def sample_goes(self) -> None:
        companions, gone = self._operator._companions, all_of(each.gone for each in self._samples)
        users = [each for each in companions.all if each.values & {sample.name for sample in self._samples}]
        with self._step("the sample goes"):
            if users and not self._run.waiter.until_true(gone, timeouts.scaled(self._patience)):
                for each in companions.delete(users):
                    self._run.remarks.warn(
                        f"the sample stayed while {each.object} used it, so that went first"
                    )
            eventually(gone, seconds=self._patience)

    def namespace_goes(self) -> None:
        """Afterwards the scenario has a new one of that name, in case a canary is needed."""
        cluster = self._operator.cluster
        namespace = cluster.own_namespace()

        def complaints() -> dict[str, str]:
            conditions = dig(namespace.latest, "status", "conditions") or []
            return {each["type"]: each["message"] for each in conditions if each["status"] == "True"}

        def facts(moment: int) -> list[Fact]:
            inside = [each for each in self._history.latest() if each.key.namespace == cluster.namespace]
            held = [each for each in inside if not each.deleted and each.metadata.get("finalizers")]
            said = [Fact(f"{namespace} reports: {each}") for each in complaints().values()]
            return [*(Fact(str(each), each.index) for each in held), *said]

        with self._step("its namespace goes"):
            try:
                gone = Condition(namespace.gone.claim, namespace.gone.holds, facts)
                eventually(gone, seconds=self._patience + NAMESPACE_SECONDS)
            except AssertionError:
                if list(complaints()) == ["NamespaceDeletionDiscoveryFailure"]:
                    [complaint] = complaints().values()
                    raise LastritesError(f"no namespace can go in this cluster: {complaint}") from None
                raise
            cluster.plane.api.create(
                NAMESPACE.manifest(cluster.namespace, {"labels": {OWNER_LABEL: self._run.id}})
            )

    def companions_survive(self) -> None:
        kept = [each for each in self._operator._companions.all if not each.is_private]
        lost = [
            each.object
            for each in kept
            if not each.object.live.holds(self._history.now) and not each.was_deleted_by_the_scenario
        ]
        if lost:
            facts = [fact for each in lost for fact in each.live.facts(self._history.now)]
            facts += [Fact(f"{each} had been given an owner") for each in lost if owner_uids(each.latest)]
            raise self._run.remarks.wrong_state(
                "what the sample only refers to survives it (what is its own has {name} in its name)", facts
            )

    def _dependents_go(self) -> None:
        operator, run = self._operator, self._run
        none_left = all_of(each.has_no_dependents for each in self._samples)
        kinds = {each.key.kind for sample in self._samples for each in sample._left_at(self._history.now)}
        patience = self._patience + (NAMESPACE_SECONDS if NAMESPACE.name in kinds else 0)
        deadline = run.waiter.clock() + timeouts.scaled(patience)

        def is_undecided() -> bool:
            quiet = run.liveness.is_quiet()
            return quiet and operator._leaves_only_what_may_be_shared()

        run.waiter.until(
            lambda: none_left.holds(self._history.now) or is_undecided(), timeouts.scaled(patience)
        )
        if operator._leaves_only_what_may_be_shared():
            operator._find_shared()
        if not run.waiter.until_true(none_left, deadline - run.waiter.clock()):
            self._fail(none_left, patience)

    def _companions_are_free(self) -> None:
        """A finalizer may protect what is in use. What counts is whether the object can now be deleted."""
        companions, now = self._operator._companions, self._history.now
        present = [each for each in companions.all if each.object.exists.holds(now)]
        if any(each.added_finalizers or each.object.terminating.holds(now) for each in present):
            deleted = companions.delete(present)  # all, as one may be in use by another
            if deleted:
                eventually(all_of(map(_is_free, deleted)), seconds=self._patience)

    def _clean_up_came_first(self) -> None:
        """Otherwise a restart just then would leave it for ever."""
        lineage = self._operator._lineage
        late = list(self._cleaned_up_late())
        if late and all(lineage.may_be_shared(each.key, sample.name) for sample, each in late):
            self._operator._find_shared()
        if facts := [
            Fact(f"{each.key} was deleted only after {sample} had lost its finalizer", each.index)
            for sample, each in late
            if each.key not in lineage.shared
        ]:
            raise self._run.remarks.wrong_state(
                "what the garbage collector will not remove is deleted before the finalizer goes", facts
            )

    def _cleaned_up_late(self) -> Iterator[tuple[Sample, Revision]]:
        """Watches overtake each other, so the order is that of the resource versions."""
        lineage = self._operator._lineage
        releases = [_release(each) for each in self._samples]
        if not all(releases):
            return
        released = max(_version(each) for each in releases if each)
        for sample in self._samples:
            keys, deletion = lineage.dependents(sample.name), sample._deletion
            for key in keys:
                if key.kind in self._run.subject.keeps or not self._is_the_subjects_work(key):
                    continue
                revisions = self._history.revisions(key)
                before = [each for each in revisions if _version(each) < released]
                if not (deletion and before) or is_going(before[-1]):
                    continue
                is_for_clean_up = _version(revisions[0]) > _version(deletion)
                if not (is_for_clean_up or self._goes_by_itself(before[-1], [sample.key, *keys], released)):
                    yield sample, next(filter(is_going, revisions[len(before) :]), revisions[-1])

    def _is_the_subjects_work(self, key: Key) -> bool:
        if self._run.build.programs:
            return self._operator._lineage.was_created_by_the_subject(key)
        return (key.group, key.kind) != ("", "Endpoints")  # Kubernetes removes these with their Service

    def _goes_by_itself(self, revision: Revision, family: Sequence[Key], released: int) -> bool:
        """With an owner that the garbage collector follows, or with its namespace."""
        key = revision.key
        owners = {
            each.metadata["uid"]
            for member in family
            if member.namespace in ("", key.namespace)
            for each in self._history.revisions(member)
        }
        home = self._history.revisions(Key(key.cluster, "", NAMESPACE.name, "", key.namespace))
        emptied = any(is_going(each) and _version(each) < released for each in home)
        return emptied or not owners.isdisjoint(owner_uids(revision.object))

    def _fail(self, expected: Condition, patience: float) -> None:
        claim = f"{expected.claim}, within {timeouts.scaled(patience):g} s"
        raise self._run.remarks.wrong_state(claim, expected.facts(self._history.now))


def _is_free(companion: Companion) -> Condition:
    held = companion.object.where("is held", controller_finalizers)
    return (~held).meaning(f"{companion.object} is free of the controller's finalizers")


def _release(sample: Sample) -> Revision | None:
    """The revision in which the controller's last finalizer went, if it had one."""
    revisions = sample._revisions
    held = [
        at for at, each in enumerate(revisions) if not each.deleted and controller_finalizers(each.object)
    ]
    return revisions[held[-1] + 1] if held and held[-1] + 1 < len(revisions) else None


def _version(revision: Revision) -> int:
    return int(revision.metadata["resourceVersion"])
