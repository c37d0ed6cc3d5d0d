"""The controller must leave another's finalizer alone, and not take a held object for a new one."""

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect
from lastrites.contract.hardships import held, ready_sample
from lastrites.contract.operator import Operator
from lastrites.facts.objects import controller_finalizers
from lastrites.facts.problems import FINALIZERS, Problem
from lastrites.history.entries import Write
from lastrites.names import HOLD, NUDGE
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Remove only your own finalizer, and add it only while there is no deletionTimestamp."


def perform(operator: Operator, step: Steps) -> None:
    run, sample = operator.run, ready_sample(operator)

    def robbed() -> list[Problem]:
        last = sample.last_revision
        is_held = not last.deleted and HOLD in last.metadata.get("finalizers", [])
        return [] if is_held else [Problem("harmed", sample.key, (last,), f"the finalizer {HOLD}")]

    def revived() -> list[Problem]:
        writes = (
            each for each in run.history.entries[:] if isinstance(each, Write) and each.key == sample.key
        )
        refused = [each for each in writes if "no new finalizers can be added" in each.message]
        return [Problem("revived", sample.key, (each,), FINALIZERS) for each in refused[:1]]

    with held(sample):
        with step("another controller's finalizer holds the sample, which is deleted"):
            sample.delete()

        with step("the other finalizer stays"):
            # A controller may wait to be the last, so its own finalizer need not go yet.
            finalizing = sample.where("is being finalized", controller_finalizers)
            run.waiter.until_true(~finalizing, timeouts.scaled(operator.timeout_seconds))
            run.liveness.await_quiet()
            expect(operator, f"{sample} keeps the other finalizer", robbed)

        with step("it changes while it is held, and is not given a finalizer again"):
            sample.annotate(NUDGE, "changed")
            operator.reconciles.await_idle(run.liveness.retry_seconds)
            expect(
                operator,
                f"{sample} keeps the other finalizer, and gets no new one",
                lambda: robbed() + revived(),
            )

    Ending(operator, sample).all_goes()
