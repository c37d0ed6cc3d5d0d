"""What must outlive a sample's deletion: a sibling with its dependents, and orphans."""

from collections.abc import Callable, Sequence

from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample, controller_finalizers, is_going, owner_uids
from lastrites.errors import NotApplicable
from lastrites.history.conditions import Fact
from lastrites.history.entries import Key, Revision, Write
from lastrites.scenario.objects import Object

NO_TWO_SAMPLES = "two samples with one spec get in each other's way: write {name} in what must differ"


def harm_to(operator: Operator, sibling: Sample, alone: int, *, beside: Sample) -> Callable[[], None]:
    """Note what the sibling has, and return the assertion that it still does.

    Up to the moment `alone` there was no other sample. Later, only an owner or a name tells whose a thing is.
    """
    run, lineage = operator.cluster.run, operator._lineage
    since, finalizers = run.history.now, controller_finalizers(sibling.latest)
    early = {each.key for each in sibling._dependents_at(alone)}
    had = [
        Object.at(operator.cluster, each)
        for each in sibling._dependents_at(since)
        if not is_going(each) and (each.key in early or lineage.is_certain(each.key, sibling.name))
    ]
    fewer = sibling._census(since) - beside._census(since)

    def both_name(key: Key) -> bool:
        return key.kind in fewer and lineage.has_a_value_of(key, beside.name)

    def check() -> None:
        now = run.history.now
        lost = [each for each in had if not each.live.holds(now) and _is_blamed(operator, each.key, since)]
        kept = [sibling.live, *map(sibling.has_finalizer, sorted(finalizers))]
        facts = [fact for each in kept if not each.holds(now) for fact in each.facts(now)]
        if lost and not facts and all(both_name(each.key) for each in lost):
            raise NotApplicable(f"{NO_TWO_SAMPLES}\nboth name {lost[0]}")
        facts += [
            Fact(f"made for the sibling: {fact.text}", fact.index)
            for each in lost
            for fact in each.live.facts(now)
        ]
        if facts:
            raise run.remarks.wrong_state(
                f"the sibling {sibling} is unharmed by the deletion of {beside}", facts
            )

    return check


def orphans_stay(operator: Operator, sample: Sample, owned: Sequence[Object]) -> None:
    """A controller cannot always tell the policy, as the collector is quick to remove its sign.

    So one that deletes the orphans itself is warned of. One that has the collector take them is wrong.
    """
    run = operator.cluster.run
    adopted = [revision for each in owned if (revision := _adoption(sample, each))]
    if adopted:
        raise run.remarks.wrong_state(
            f"what {sample} has orphaned is left without that owner",
            [Fact(f"{each.key} was given its deleted owner again", each.index) for each in adopted],
        )
    if lost := [str(each) for each in owned if not each.live.holds(run.history.now)]:
        run.remarks.warn(f"{operator.name} deleted {', '.join(lost)} despite the orphan policy")


def _adoption(sample: Sample, orphan: Object) -> Revision | None:
    """The revision that gave the owner back for good."""
    history = sample.cluster.history
    revisions = [each for each in history.revisions(orphan.key) if each.metadata["uid"] == orphan.uid]
    owned = [sample.uid in owner_uids(each.object) for each in revisions]
    freed = [at for at in range(1, len(owned)) if owned[at - 1] and not owned[at]]
    return revisions[owned.index(True, freed[-1])] if freed and owned[-1] else None


def _is_blamed(operator: Operator, key: Key, since: int) -> bool:
    """Kubernetes' own controllers replace Pods and the like, whatever the subject does."""
    run = operator.cluster.run
    if not run.build.programs or operator._lineage.was_created_by_the_subject(key):
        return True
    return any(
        each.key in (key, key._replace(name=""))
        for each in run.history.entries[since:]
        if isinstance(each, Write) and each.actor in operator._actors and each.verb.startswith("delete")
    )
