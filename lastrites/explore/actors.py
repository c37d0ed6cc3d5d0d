"""Who wrote what: the subject's controllers, and the workload."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from lastrites.deploy.installation import Installation
from lastrites.explore.state import general, takes_part
from lastrites.history.entries import Revision, Write
from lastrites.names import SCENARIO
from lastrites.scenario.builtin import ControllerManager
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.objects import Object
from lastrites.scenario.rewinding import Restartable
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES

# The objects that a workload deletes, each as its cluster, resource and name.
Deletes = Collection[Sequence[str]]


class Controller(Restartable, Protocol):
    def kill(self) -> None:
        """From any thread."""


class _BuiltIn(ControllerManager):
    def kill(self) -> None:
        self._plane.stop_builtin_controllers()


def controllers(run: ScenarioRun) -> Mapping[str, Controller]:
    if run.subject is KUBERNETES:
        return {ControllerManager.name: _BuiltIn(Cluster(run))}
    return Installation.of(run).controllers


def restart_subject(run: ScenarioRun) -> None:
    for controller in controllers(run).values():
        controller.stop()
        controller.start()


def handle(run: ScenarioRun, revision: Revision) -> Object:
    return Object.at(Cluster(run, revision.key.cluster), revision)


def workload_writes(run: ScenarioRun, *verbs: str) -> list[Write]:
    writes = (each for each in run.history.entries if isinstance(each, Write) and not each.refused)
    return [each for each in writes if each.actor == SCENARIO and each.verb in verbs]


def made_by_workload(run: ScenarioRun, *, canaries: bool = False) -> list[Object]:
    """Those that still exist, oldest first."""
    keys = dict.fromkeys(each.key for each in workload_writes(run, "create"))
    latest = (last for key in keys for last in run.history.revisions(key)[-1:] if not last.deleted)
    return [handle(run, each) for each in latest if takes_part(each) or (canaries and each.canary)]


def deleted_by_workload(run: ScenarioRun) -> Deletes:
    deletes = (each for each in workload_writes(run, "delete") if not each.canary)
    return [
        list(it) for it in dict.fromkeys((it.cluster, it.resource, general(run, it.name)) for it in deletes)
    ]


def yet_to_delete(run: ScenarioRun, deletes: Deletes) -> list[Object]:
    named = set(map(tuple, deletes))
    return [
        it for it in made_by_workload(run) if (it.key.cluster, it.kind.plural, general(run, it.name)) in named
    ]
