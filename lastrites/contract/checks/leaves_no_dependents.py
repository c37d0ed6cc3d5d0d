"""When the dependents go first, as in a foreground deletion, none may stay or be made again."""

from collections.abc import Iterable

from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect
from lastrites.contract.hardships import held, lagging, owned_by, ready_sample
from lastrites.contract.operator import Operator
from lastrites.contract.referents import DENIED
from lastrites.contract.sample import Sample
from lastrites.facts.objects import is_live, owner_uids, owners
from lastrites.facts.problems import Problem
from lastrites.history.conditions import all_of
from lastrites.history.entries import Key, Revision
from lastrites.kube.api import tolerating
from lastrites.names import NUDGE
from lastrites.scenario.assertions import eventually
from lastrites.scenario.objects import Object
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Once there is a deletionTimestamp, create nothing for the object, and need none of its dependents."

_TIMES = 3


def perform(operator: Operator, step: Steps) -> None:
    run, sample = operator.run, ready_sample(operator)
    owned = owned_by(sample)

    with (
        step("it is deleted in the foreground, and what it owns goes before the controller hears of it"),
        lagging(operator),
    ):
        # The collector races with itself over dependents that do not block, and may pass them by.
        loose = [each for each in owned if not any(owner.blocks for owner in owners(each.latest))]
        sample.delete(propagation="Foreground")
        _delete(loose)
        eventually(all_of(~each.live for each in (sample, *owned)), seconds=operator.timeout_seconds)

    Ending(operator, sample).all_goes(linger=not owned)
    if not owned:
        run.remarks.untested.append("the sample owns nothing that could go first")
        return

    with step("another sample is ready"):
        watched = operator.await_ready(operator.submit_again("seen"))
        first = {_slot(each.last_revision) for each in owned_by(watched)}

    with held(watched), step("it is deleted in the foreground while the controller watches what it owns go"):
        watched.delete(propagation="Foreground")
        # A cache that lags may have it make them once more, so only those that keep coming back count.
        for time in range(_TIMES):
            operator.reconciles.await_idle()
            if not _delete(each for each in owned_by(watched) if _slot(each.last_revision) in first) and time:
                break
            with tolerating(*DENIED):
                watched.annotate(NUDGE, str(time))  # it may not watch their kinds
        else:
            expect(operator, f"nothing is made again for {watched}", lambda: _revived(watched, first))

    Ending(operator, sample, watched).all_goes(linger=True)


def _delete(objects: Iterable[Object]) -> bool:
    live = [each for each in objects if is_live(each.last_revision)]
    for each in live:
        with tolerating(404, 409):
            each.delete()
    return bool(live)


def _slot(dependent: Revision) -> Key:
    """What it has in common with its replacement."""
    return dependent.key._replace(name=dependent.metadata.get("generateName") or dependent.key.name)


def _revived(sample: Sample, first: set[Key]) -> list[Problem]:
    """With the first revision of each replacement."""
    again: dict[Key, dict[str, Revision]] = {slot: {} for slot in sorted(first)}
    for entry in sample.cluster.history.entries[sample.since :]:
        if isinstance(entry, Revision) and sample.uid in owner_uids(entry.object):
            again.get(_slot(entry), {}).setdefault(entry.uid, entry)
    return [
        Problem("revived", slot, tuple(made.values())[1:], sample=sample.key)
        for slot, made in again.items()
        if len(made) > 2
    ]
