"""Which injector carries out which fault."""

from lastrites.explore.actors import Deletes
from lastrites.explore.injectors.base import Injector
from lastrites.explore.injectors.caches import MissedEvents, RewoundCache, StaleWatch
from lastrites.explore.injectors.objects import ForcedRemoval, HeldOverRestart, Recreation
from lastrites.explore.injectors.requests import Crash, EarlyDeletion, FailedRequest, SlowCall
from lastrites.explore.plan import FaultKind, Plan
from lastrites.scenario.run import ScenarioRun

_INJECTORS: dict[FaultKind, type[Injector]] = {
    "fail": FailedRequest,
    "lose-reply": FailedRequest,
    "crash": Crash,
    "delete-after": EarlyDeletion,
    "stale-watch": StaleWatch,
    "miss": MissedEvents,
    "rewind": RewoundCache,
    "fail-call": FailedRequest,
    "hold-call": SlowCall,
    "remove": ForcedRemoval,
    "hold-restart": HeldOverRestart,
    "recreate": Recreation,
    "recreate-held": Recreation,
}


def injectors_for(run: ScenarioRun, plan: Plan, deletes: Deletes) -> list[Injector]:
    injectors: list[Injector] = []
    for fault in plan:
        injectors.append(_INJECTORS[fault.kind](run, fault, deletes, injectors[-1] if injectors else None))
    return injectors
