"""An object that was deleted while in use must go with its last user, and need no further nudge."""

from collections.abc import Iterable

from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect, still_there
from lastrites.contract.hardships import held, lagging, owned_by, ready_sample, unready_sample
from lastrites.contract.needs import REFERENTS
from lastrites.contract.operator import Operator
from lastrites.contract.referents import DENIED
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.objects import controller_finalizers, is_live
from lastrites.kube.api import tolerating
from lastrites.scenario.objects import Object
from lastrites.scenario.steps import Steps

NEEDS = (REFERENTS,)
CURE = "Watch the users of the object themselves, and count each until its clean-up is done and no longer."


def perform(operator: Operator, step: Steps) -> None:
    run, referents = operator.run, operator.samples.referents
    sample = ready_sample(operator)
    samples, owns_something = [sample, *_unready_users(operator, step)], bool(owned_by(sample))
    used: list[Object]
    users: list[Object]
    if protects := any(controller_finalizers(each.object.latest) for each in referents.all):
        with step("a second sample uses the same objects"), tolerating(*DENIED):
            samples.append(operator.submit("second"))
            operator.readiness.await_a_try(samples[-1])
        used, users = [each.object for each in reversed(referents.all)], list(samples)
    elif controller_finalizers(sample.latest) and (naming := referents.users_of({sample.name})):
        used, users = [sample], [each.object for each in naming]
    else:
        raise NotApplicable("no finalizer protects an object of the sample's file while another uses it")

    with step("what is in use is deleted"):
        _delete(used)
        run.liveness.await_quiet()

    # A controller that looks when a user is deleted, and not again when it has gone, finds it still there.
    with step("its users are deleted, and are slow to go"), held(*filter(_is_live, users)):
        _delete(users)
        run.liveness.await_quiet()

    _all_go(operator, users, used, samples)
    if protects and owns_something:
        _in_the_foreground(operator, step)


def _unready_users(operator: Operator, step: Steps) -> list[Sample]:
    """Some controllers protect an object only until its user is ready."""
    made: list[Sample] = []
    if operator.run.build.unready_sample:
        with step("two samples that cannot become ready use the same objects"), tolerating(*DENIED):
            for name in ("unfit1", "unfit2"):
                made.append(unready_sample(operator, name))
    return made


def _in_the_foreground(operator: Operator, step: Steps) -> None:
    """What records the use may be one of the user's dependents, and so go before it."""
    with step("another sample is ready, and what it uses is deleted"):
        sample = operator.await_ready(operator.submit_again("last"))
        used, owned = [each.object for each in reversed(operator.samples.referents.all)], owned_by(sample)
        _delete(used)
        operator.run.liveness.await_quiet()

    with step("it is deleted in the foreground, and what it owns goes first"), lagging(operator):
        with tolerating(404):
            sample.delete(propagation="Foreground")
        _delete(owned)

    _all_go(operator, [sample], used, [sample])


def _all_go(operator: Operator, users: list[Object], used: list[Object], samples: list[Sample]) -> None:
    with operator.run.steps("the users go, and so does what they used"):
        everything = still_there([*users, *used])
        expect(operator, "the users go, and then what they used", everything, within=operator.timeout_seconds)
        _delete(samples)  # if a webhook kept it while it was in use
    Ending(operator, *samples).all_goes()


def _is_live(found: Object) -> bool:
    return is_live(found.last_revision)


def _delete(objects: Iterable[Object]) -> None:
    for each in filter(_is_live, objects):
        with tolerating(404, *DENIED):
            each.delete()
