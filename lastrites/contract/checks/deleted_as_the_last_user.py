"""An object that was deleted while in use must go with its last user, and need no further nudge."""

from collections.abc import Iterable

from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect, still_there
from lastrites.contract.hardships import held, ready_sample
from lastrites.contract.operator import Operator
from lastrites.contract.referents import DENIED
from lastrites.errors import NotApplicable
from lastrites.facts.objects import controller_finalizers, is_live
from lastrites.kube.api import tolerating
from lastrites.scenario.objects import Object
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Watch the users of the object, and count none that is terminating or has gone."


def perform(operator: Operator, step: Steps) -> None:
    run, referents = operator.run, operator.samples.referents
    if not referents.all:
        raise NotApplicable("the sample's file holds no other object, which it could use or be used by")
    sample = ready_sample(operator)
    samples = [sample]
    used: list[Object]
    users: list[Object]
    if any(controller_finalizers(each.object.latest) for each in referents.all):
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

    with step("they go, and so does what they used"):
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
