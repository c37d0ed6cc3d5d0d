"""A controller that restarts with a cache from the past, as after a list from an API server that lags."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from lastrites.errors import NotApplicable
from lastrites.history.entries import Note, Revision, Write
from lastrites.proxy.faults import Target
from lastrites.proxy.stale_reads import Rewind
from lastrites.scenario.run import ScenarioRun


class Restartable(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def run(self) -> ScenarioRun: ...

    def stop(self) -> None: ...

    def start(self) -> None: ...


@contextmanager
def rewound(controller: Restartable, past: Revision) -> Iterator[Rewind]:
    """Within the block it sees every object of that kind as it was then. After it, its watch catches up.

    A controller whose lists are all consistent cannot be shown the past, and the scenario is skipped.
    """
    run, cluster = controller.run, past.key.cluster
    recorder, rewind = run.clusters.recorders[cluster], Rewind(past.metadata["resourceVersion"])
    resource = recorder.kind_of(past.key).plural

    def is_news(target: Target) -> bool:
        if not isinstance(target, Write) or not rewind.listed:
            return False
        return (target.verb, target.actor, target.cluster, target.resource) == (
            "watch",
            controller.name,
            cluster,
            resource,
        )

    controller.stop()
    news = run.faults.inject(f"rewind {resource} to when {past}", "hold", is_news, times=None)
    recorder.plane.proxy.stale_reads[controller.name, resource] = rewind
    try:
        controller.start()
        yield rewind
    finally:
        del recorder.plane.proxy.stale_reads[controller.name, resource]
        news.lift()
    if not rewind.listed:
        raise NotApplicable(
            f"{controller.name} sent no list of {resource} that an API server may answer with the past"
        )
    run.history.record(Note(f"the watch of {resource} catches up"))
