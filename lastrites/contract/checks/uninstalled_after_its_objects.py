"""Once its objects have gone, the operator must leave nothing that stands in anyone's way."""

from collections.abc import Iterator

from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect, still_there
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import MANIFESTS
from lastrites.contract.operator import Operator
from lastrites.facts.objects import controller_finalizers, owners
from lastrites.facts.problems import Problem
from lastrites.kube.kinds import API_SERVICE, WEBHOOK_CONFIGURATIONS, Json, dig
from lastrites.scenario.steps import Steps

NEEDS = (MANIFESTS,)
CURE = (
    "Give it an owner among the installed objects, or remove it in a pre-delete hook while the operator runs."
)


def perform(operator: Operator, step: Steps) -> None:
    run, sample = operator.run, ready_sample(operator)

    with step("it is deleted"):
        sample.delete()

    Ending(operator, sample).all_goes()

    with step("the file's other objects are deleted, and then the operator is uninstalled"):
        referents = operator.samples.referents
        deleted = [each.object for each in referents.delete(referents.all)]
        expect(
            operator,
            "what the sample referred to goes",
            still_there(deleted),
            within=operator.timeout_seconds,
        )
        operator.installation.uninstall(crds=False)
        run.liveness.await_quiet()

    with step("nothing is left that only the operator could take away"):
        left = list(_in_the_way(operator))
        expect(operator, "no finalizer, webhook or APIService of the operator's stays", lambda: left)


def _in_the_way(operator: Operator) -> Iterator[Problem]:
    """A finalizer holds up its object's namespace or CRD, whenever that is deleted."""
    api = operator.cluster.plane.api
    for key, write in operator.installation.written.items():
        kind = api.find_kind(write.api_version, write.resource)
        if not (found := api.get(kind, key.name, key.namespace)):
            continue
        if finalizers := controller_finalizers(found):
            yield Problem("blocking", key, field=", ".join(sorted(finalizers)))
        elif _must_be_answered(found) and not owners(found):
            yield Problem("blocking", key)


def _must_be_answered(found: Json) -> bool:
    if found["kind"] == API_SERVICE.name:
        return bool(dig(found, "spec", "service"))
    is_a_configuration = found["kind"] in {each.name for each in WEBHOOK_CONFIGURATIONS}
    return is_a_configuration and any(each["failurePolicy"] == "Fail" for each in found.get("webhooks", []))
