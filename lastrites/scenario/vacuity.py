"""Finds what makes a pass mean less than it seems to."""

from collections.abc import Iterable, Iterator

from lastrites.errors import LastritesError
from lastrites.history.history import History
from lastrites.proxy.faults import Fault
from lastrites.scenario.run import ScenarioRun


def conclude(run: ScenarioRun) -> None:
    """The scenario's body has ended well. Raise if that still makes no pass."""
    run.waiter.check()
    for doubt in _doubts(run.history, run.faults.injected):
        run.remarks.warn(doubt)


def _doubts(history: History, faults: Iterable[Fault]) -> Iterator[str]:
    """Warnings of what may be meant. What cannot be meant is raised."""
    claims = history.claims
    if claims.unevaluated:
        forgotten = f"`{claims.unevaluated[-1]}` was never checked: hand it to eventually() or never()"
        if not claims.any_evaluated:
            raise LastritesError(f"the scenario checks none of its conditions. {forgotten}")
        yield forgotten
    if not claims.any_asserted:
        yield "the scenario calls neither eventually() nor never(), so lastrites checked nothing"
    for key in sorted(claims.asserted_of):
        if not history.revisions(key):
            yield f"{key} was never seen, so a claim about it held for that reason alone: is the name right?"
    for fault in faults:
        if not (fault.caught or fault.optional):
            yield f"a fault never fired: {fault.description}. If it need not, offer it through provoked()"
