"""How a check says what should have followed, and what did."""

from collections.abc import Callable, Iterable

from lastrites import timeouts
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.contract.unanswered import excused_if, waits_for_its_pods
from lastrites.errors import LastritesError
from lastrites.facts.problems import Name, Problem, stuck
from lastrites.facts.refusals import standing_refusals
from lastrites.history.conditions import Condition
from lastrites.history.entries import Write
from lastrites.results.problems import describe
from lastrites.scenario.assertions import eventually
from lastrites.scenario.objects import Object
from lastrites.scenario.outcomes import WrongState


def expect(
    operator: Operator,
    claim: str,
    problems: Callable[[], list[Problem]],
    *,
    within: float = 0,
    waited: float = 0,
    cure: str = "",
) -> None:
    """Fail if there are still problems after so many seconds, or after those that the caller has `waited`."""
    run, patience = operator.run, timeouts.scaled(within + waited)
    with run.history.claims.asserting():
        if not run.waiter.until(lambda: not problems(), timeouts.scaled(within)) and patience:
            if within:
                operator.reconciles.give_more_time(lambda: not problems(), within)
            run.liveness.prove()  # silence proves nothing otherwise
        found = problems()
    if not found:
        return
    expected = f"{claim}, within {round(patience, 1):g} s" if patience else claim
    wrong = run.remarks.wrong_state(
        expected, list(map(describe, found)), frozenset(each.key for each in found)
    )
    wrong.problems, wrong.cure = found, cure
    if fenced(operator):
        raise LastritesError(f"lastrites refused a write of {operator.name}, so this proves nothing\n{wrong}")
    raise wrong


def expect_to_be(operator: Operator, sample: Sample, ready: Condition, otherwise: Name) -> None:
    """`eventually`, from now on, and with the problem that its failure is."""
    history = operator.run.history
    history.cursor = history.now
    operator.reconciles.give_more_time(lambda: ready.holds(history.now), 0)
    try:
        with excused_if(lambda _: sample.live.holds(history.now) and waits_for_its_pods(sample)):
            eventually(ready, seconds=operator.timeout_seconds)
    except WrongState as wrong:
        wrong.problems = [Problem(otherwise, sample.key, (sample.last_revision,))]
        raise


def still_there(objects: Iterable[Object]) -> Callable[[], list[Problem]]:
    """For objects that have been deleted."""
    deleted = list(objects)
    return lambda: stuck(each.last_revision for each in deleted)


def fenced(operator: Operator) -> list[Write]:
    """The writes that lastrites keeps from what is not this run's."""
    refusals = standing_refusals(operator.run.history, operator.samples.actors)
    return [each.last for each in refusals if each.last.fault == "fence"]
