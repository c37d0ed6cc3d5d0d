"""Two samples side by side, of which one is deleted."""

from collections import Counter
from collections.abc import Callable

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect, expect_to_be
from lastrites.contract.operator import Operator
from lastrites.contract.readiness import NotReady
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.objects import controller_finalizers, is_live
from lastrites.facts.problems import Problem, harmed
from lastrites.history.entries import Key
from lastrites.kube.api import Refused

# Together no longer than "sample": what an operator builds from a name must often fit 63 characters.
SHORT, TWIN = "j", "-twin"  # no other name of ours has a j before its id
_NO_TWO_SAMPLES = "two samples with one spec get in each other's way: write {name} in what must differ."


def delete_one_of_two(operator: Operator, sibling_name: str, submit: Callable[[], Sample]) -> None:
    run, step = operator.run, operator.run.steps

    with step("two samples are ready"):
        began = run.waiter.clock()
        sibling = operator.await_ready(operator.samples.submit(sibling_name, operator.template))
        alone, took = run.history.now, run.waiter.clock() - began
        try:
            patience = min(3 * took + 2 * run.subject.retry_seconds, operator.timeout_seconds)
            sample = operator.await_ready(submit(), patience)
        except (NotReady, Refused) as obstacle:
            raise NotApplicable(f"{_NO_TWO_SAMPLES}\n{obstacle}") from None

    with step("one is deleted, and the other is unharmed"):
        since = run.history.now
        sample.delete()
        went = run.waiter.until_true(sample.gone, timeouts.scaled(operator.timeout_seconds))
        operator.reconciles.await_idle(run.liveness.retry_seconds)
        harm = _harm_to(operator, sibling, sample, alone, since)
        expect(operator, f"the sibling {sibling} is unharmed by the deletion of {sample}", lambda: harm)
        expect_to_be(operator, sibling, operator.readiness.says_ready(sibling), "harmed")

    with step("the other is deleted too"):
        sibling.delete()

    Ending(operator, sample, sibling).all_goes()
    if not went:
        raise NotApplicable("the sample went only after its sibling: it may wait for something that both use")


def _harm_to(operator: Operator, sibling: Sample, sample: Sample, alone: int, since: int) -> list[Problem]:
    """Until `alone` it was the only sample. Later, an owner or a name must tell whose a thing is."""
    history, ownership = operator.run.history, operator.samples.ownership
    then, now = history.revision_at(sibling.key, since), sibling.last_revision
    dropped = sorted(controller_finalizers(then.object) - controller_finalizers(now.object)) if then else []
    if dropped or not is_live(now):
        return [Problem("harmed", sibling.key, (now,), ", ".join(dropped))]

    def is_the_siblings(key: Key) -> bool:
        first = history.revisions(key)[:1]
        return bool(first and first[0].index < alone) or ownership.is_certain(key, sibling.key)

    had = [each for each in sibling.dependents_at(since) if is_live(each) and is_the_siblings(each.key)]
    ends = (
        next((it for it in history.revisions(each.key) if it.uid == each.uid and not is_live(it)), None)
        for each in had
    )
    # Kubernetes' own controllers replace Pods and the like, whatever the subject does.
    lost = [
        each
        for each in filter(None, ends)
        if not operator.run.build.programs
        or ownership.was_created_by_the_subject(each.key)
        or harmed(history, each, operator.samples.actors, since)
    ]
    kinds = [Counter(each.key.kind for each in it.dependents_at(since)) for it in (sibling, sample)]
    fewer = kinds[0] - kinds[1]
    if lost and all(
        each.key.kind in fewer and ownership.is_named_by_the_spec(each.key, sample.key) for each in lost
    ):
        raise NotApplicable(f"{_NO_TWO_SAMPLES}\nBoth name {lost[0].key}")
    return [Problem("harmed", each.key, (each,), sample=sibling.key) for each in lost]
