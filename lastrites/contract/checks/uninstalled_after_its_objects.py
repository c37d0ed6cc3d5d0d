"""Once its objects have gone, the operator must leave nothing that stands in anyone's way."""

from collections.abc import Iterator

from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect, still_there
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import MANIFESTS
from lastrites.contract.operator import Operator
from lastrites.facts.objects import Owner, controller_finalizers, owners
from lastrites.facts.problems import Problem
from lastrites.kube.kinds import API_SERVICE, CRD, NAMESPACE, WEBHOOK_CONFIGURATIONS, Json, dig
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
        elif _must_be_answered(found) and not _goes_with_the_rest(operator, found):
            yield Problem("blocking", key)


def _goes_with_the_rest(operator: Operator, found: Json, seen: tuple[str, ...] = ()) -> bool:
    """The check deletes no CRD and no namespace, but a user does, and the garbage collector follows."""
    api, crds = operator.cluster.plane.api, operator.installation.removable_crds
    kind, name = api.kind_of(found), found["metadata"]["name"]
    if kind == NAMESPACE or (name if kind == CRD else f"{kind.plural}.{kind.group}") in crds:
        return True

    def goes(owner: Owner) -> bool:
        live = api.get(api.find_kind(owner.api_version, owner.kind), owner.name)
        if not live or live["metadata"]["uid"] != owner.uid:
            return True
        return owner.uid not in seen and _goes_with_the_rest(operator, live, (*seen, owner.uid))

    return bool(owners(found)) and all(map(goes, owners(found)))


def _must_be_answered(found: Json) -> bool:
    if found["kind"] == API_SERVICE.name:
        return bool(dig(found, "spec", "service"))
    is_a_configuration = found["kind"] in {each.name for each in WEBHOOK_CONFIGURATIONS}
    return is_a_configuration and any(each["failurePolicy"] == "Fail" for each in found.get("webhooks", []))
