"""Which injector carries out which fault."""

from lastrites.explore.actors import Deletes
from lastrites.explore.injectors.base import Injector
from lastrites.explore.injectors.caches import MissedEvents, RewoundCache, StaleWatch
from lastrites.explore.injectors.objects import ForcedRemoval, HeldOverRestart, Recreation
from lastrites.explore.injectors.requests import AlteredAnswer, Crash, CrashBefore, InProxy, Slowdown
from lastrites.explore.plan import FaultKind, Plan, PlannedFault
from lastrites.scenario.run import ScenarioRun

_INJECTORS: dict[FaultKind, type[Injector]] = {
    "fail": AlteredAnswer,
    "lose-reply": AlteredAnswer,
    "crash": Crash,
    "crash-before": CrashBefore,
    "delete-after": AlteredAnswer,
    "stale-watch": StaleWatch,
    "miss": MissedEvents,
    "rewind": RewoundCache,
    "fail-call": AlteredAnswer,
    "lose-call-reply": AlteredAnswer,
    "hold-call": InProxy,
    "remove": ForcedRemoval,
    "hold-restart": HeldOverRestart,
    "recreate": Recreation,
    "recreate-held": Recreation,
}


def injectors_for(run: ScenarioRun, plan: Plan, deletes: Deletes) -> list[Injector]:
    injectors: list[Injector] = []
    for fault in plan:
        injectors.append(_INJECTORS[fault.kind](run, fault, deletes, injectors[-1] if injectors else None))
        if fault.slow:
            only_slow = PlannedFault("stale-watch", fault.step, slow=fault.slow)
            injectors.append(Slowdown(run, only_slow, deletes, injectors[-1]))
    return injectors
