"""Deleting an object must not harm one of the same name in another namespace."""

from dataclasses import replace

from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.contract.siblings import SHORT, TWIN, delete_one_of_two
from lastrites.errors import NotApplicable
from lastrites.kube.kinds import NAMESPACE
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Put the namespace or the UID into the name and the labels of whatever lies outside the namespace."


def perform(operator: Operator, step: Steps) -> None:
    cluster = operator.cluster
    if not operator.kind.namespaced:
        raise NotApplicable(f"the {operator.kind.name} is in no namespace")
    if operator.watched_namespaces:
        raise NotApplicable(f"{operator.name} does not watch every namespace")

    def submit_the_namesake() -> Sample:
        namespace = cluster.create(NAMESPACE.manifest(cluster.unique("other")))
        elsewhere = replace(operator.template, namespace=namespace.name, name_suffix=TWIN)
        return operator.samples.submit(cluster.unique(SHORT), elsewhere)

    delete_one_of_two(operator, cluster.unique(SHORT), submit_the_namesake)
