"""If the operator is uninstalled too early, installing it again must bring the deletions to an end."""

from contextlib import suppress

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.needs import MANIFESTS
from lastrites.contract.operator import Operator
from lastrites.facts.objects import controller_finalizers, is_live
from lastrites.kube.api import Refused
from lastrites.scenario.steps import Steps

NEEDS = (MANIFESTS,)
CURE = "Keep what the clean-up needs with the object, not in something that each installation makes anew."


def perform(operator: Operator, step: Steps) -> None:
    run, sample = operator.run, ready_sample(operator)

    with step("the operator is uninstalled, and then the sample is deleted"):
        operator.installation.uninstall(crds=False)
        with suppress(Refused):  # by a webhook that has been left behind
            sample.delete()
        run.liveness.await_quiet()
        hangs, finalizers = not sample.last_revision.deleted, controller_finalizers(sample.latest)

    with step("the operator is installed again"):
        operator.installation.install()
        if is_live(sample.last_revision):
            sample.delete()

    Ending(operator, sample).all_goes()
    if hangs:
        holder = f"the finalizer {', '.join(sorted(finalizers))}" if finalizers else "a webhook"
        run.remarks.warn(
            f"uninstalled first, {operator.name} leaves each {operator.kind.name} to hang on {holder}, "
            "and with it its CRD and its namespace. Delete them before the operator, or install it again"
        )
