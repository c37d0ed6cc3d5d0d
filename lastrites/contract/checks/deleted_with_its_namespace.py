"""Clean-up must finish in a namespace that is being emptied, and in which nothing can be created."""

from lastrites import timeouts
from lastrites.contract.ending import NAMESPACE_SECONDS, Ending
from lastrites.contract.expectations import expect
from lastrites.contract.hardships import lagging, ready_sample
from lastrites.contract.operator import Operator
from lastrites.contract.referents import DENIED
from lastrites.errors import LastritesError, NotApplicable
from lastrites.facts.problems import Problem, stuck
from lastrites.facts.status import conditions
from lastrites.kube.api import Refused
from lastrites.kube.kinds import NAMESPACE
from lastrites.names import OWNER_LABEL
from lastrites.scenario.assertions import eventually
from lastrites.scenario.objects import Object
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Create nothing during clean-up, or go on without it when the namespace is terminating."


def perform(operator: Operator, step: Steps) -> None:
    cluster = operator.cluster
    if not operator.kind.namespaced:
        raise NotApplicable(f"the {operator.kind.name} is in no namespace")
    if operator.template.namespace != cluster.namespace:
        raise NotApplicable(f"{operator.name} watches only {operator.template.namespace}, which must stay")
    sample = ready_sample(operator)
    operator.samples.ownership.expect(sample.key, [sample.namespace])

    with step("its namespace is emptied before the controller hears of it"), lagging(operator):
        namespace = cluster.own_namespace()
        try:
            namespace.delete()
        except Refused as refusal:
            if refusal.code not in DENIED:
                raise
            raise NotApplicable(f"its namespace may not be deleted: {refusal.message}") from None
        eventually(~sample.live, seconds=operator.timeout_seconds + NAMESPACE_SECONDS)

    Ending(operator, sample).sample_goes()

    with step("its namespace goes"):
        _goes(operator, namespace)
        # A canary may be needed.
        cluster.plane.api.create(
            NAMESPACE.manifest(namespace.name, {"labels": {OWNER_LABEL: cluster.run.id}})
        )

    Ending(operator, sample).nothing_is_left()


def _goes(operator: Operator, namespace: Object) -> None:
    run, patience = operator.run, operator.timeout_seconds + NAMESPACE_SECONDS
    run.waiter.until_true(namespace.gone, timeouts.scaled(patience))
    said = [each for each in conditions(namespace.latest).values() if each.is_true]
    if not namespace.last_revision.deleted and [each.type for each in said] == [
        "NamespaceDeletionDiscoveryFailure"
    ]:
        raise LastritesError(f"no namespace can go in this cluster: {said[0].message}")

    def holding() -> list[Problem]:
        inside = (each for each in run.history.latest() if each.key.namespace == namespace.name)
        return [] if namespace.last_revision.deleted else stuck([*inside, namespace.last_revision])

    expect(operator, namespace.gone.claim, holding, waited=patience)
