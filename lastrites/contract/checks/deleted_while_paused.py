"""A paused object must go when it is deleted, or else once it is resumed."""

from collections.abc import Iterable

from lastrites import timeouts
from lastrites.contract.ending import Ending
from lastrites.contract.hardships import ready_sample
from lastrites.contract.operator import Operator
from lastrites.contract.referents import DENIED
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.groups import is_built_in
from lastrites.facts.pauses import Pause, customary_pauses, declared_pauses, says_it_is_paused
from lastrites.kube.api import tolerating
from lastrites.kube.schemas import custom_schema
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.steps import Steps
from lastrites.text import some

NEEDS = ()
CURE = "Handle deletion before the pause, or let the change that lifts the pause start a reconcile."

_FIELDS = (Pause("field", "paused"), Pause("field", "suspend"))


def perform(operator: Operator, step: Steps) -> None:
    run, kind = operator.run, operator.kind
    if is_built_in(kind.group):
        raise NotApplicable(f"the {kind.name} is no custom resource, and a pause would mean something else")
    sample = ready_sample(operator)
    declared = declared_pauses(custom_schema(operator.cluster.plane.api, kind) or {})
    # The API server drops a field that the schema lacks.
    pauses = dict.fromkeys([*declared, *_FIELDS, *customary_pauses(kind.group)])

    with step("it is paused, by each of the usual fields and annotations"):
        _switch(sample, pauses, paused=True)
        run.liveness.await_quiet()
        is_heeded = bool(declared) or says_it_is_paused(sample.latest)

    with step("it is deleted"):
        sample.delete()

    if not _goes(operator, sample):
        with step("it stays, and is resumed"):
            _switch(sample, pauses, paused=False)
        Ending(operator, sample).all_goes()
        run.remarks.warn(f"a paused {kind.name} that is deleted stays until it is resumed")
        return

    try:
        Ending(operator, sample).all_goes()
    except WrongState as wrong:
        # A pause says "hands off", and some controllers take that to cover their clean-up.
        if {each.name for each in wrong.problems} != {"leaked"}:
            raise
        left = some(str(each.key) for each in wrong.problems)
        run.remarks.warn(f"a paused {kind.name} that is deleted leaves {left}")
    else:
        if not is_heeded:
            run.remarks.untested.append(f"nothing showed that the {kind.name} can be paused")


def _goes(operator: Operator, sample: Sample) -> bool:
    """A clean-up that waits in silence for a dependent to go is slow, and not paused."""
    run = operator.run
    if run.liveness.await_or_quiet(sample.gone, run.liveness.retry_seconds):
        return True
    has_begun = any(each.terminating.holds(run.history.now) for each in sample.dependents)
    return has_begun and run.waiter.until_true(sample.gone, timeouts.scaled(operator.timeout_seconds))


def _switch(sample: Sample, pauses: Iterable[Pause], *, paused: bool) -> None:
    """One by one, as a webhook may refuse some."""
    for pause in pauses:
        with tolerating(404, *DENIED):
            sample.patch(pause.patch(paused=paused))
