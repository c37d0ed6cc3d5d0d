"""Deletion and finalizer conformance tests for Kubernetes controllers.

These names are all that a scenario needs. They load on first use, so that importing the package is cheap.
PYTEST_DONT_REWRITE, as it may be imported before pytest starts.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lastrites.contract.checks import DeletionContract as DeletionContract
    from lastrites.contract.declare import declare_subject as declare_subject
    from lastrites.contract.operator import Operator as Operator
    from lastrites.contract.sample import Sample as Sample
    from lastrites.contract.workloads import life_cycle as life_cycle
    from lastrites.deploy.controller import Controller as Controller
    from lastrites.deploy.go_module import GoModule as GoModule
    from lastrites.deploy.installation import Installation as Installation
    from lastrites.deploy.registry import subject_fixture as subject_fixture
    from lastrites.history.conditions import Condition as Condition
    from lastrites.kube.kinds import Kind as Kind
    from lastrites.results.known_bug import known_bug as known_bug
    from lastrites.scenario.assertions import eventually as eventually
    from lastrites.scenario.assertions import let_time_pass as let_time_pass
    from lastrites.scenario.assertions import never as never
    from lastrites.scenario.assertions import provoked as provoked
    from lastrites.scenario.assertions import settle as settle
    from lastrites.scenario.builtin import ControllerManager as ControllerManager
    from lastrites.scenario.cluster import Cluster as Cluster
    from lastrites.scenario.objects import Object as Object
    from lastrites.scenario.simulated import Kubelet as Kubelet
    from lastrites.scenario.simulated import Storage as Storage
    from lastrites.scenario.steps import Steps as Steps
    from lastrites.subject import Build as Build
    from lastrites.subject import Choice as Choice
    from lastrites.subject import Program as Program
    from lastrites.subject import Subject as Subject

_HOMES = {
    "Cluster": "scenario.cluster",
    "Condition": "history.conditions",
    "Controller": "deploy.controller",
    "ControllerManager": "scenario.builtin",
    "DeletionContract": "contract.checks",
    "Kind": "kube.kinds",
    "Kubelet": "scenario.simulated",
    "Object": "scenario.objects",
    "Operator": "contract.operator",
    "Sample": "contract.sample",
    "Steps": "scenario.steps",
    "Storage": "scenario.simulated",
    "declare_subject": "contract.declare",
    "eventually": "scenario.assertions",
    "known_bug": "results.known_bug",
    "let_time_pass": "scenario.assertions",
    "life_cycle": "contract.workloads",
    "never": "scenario.assertions",
    "provoked": "scenario.assertions",
    "settle": "scenario.assertions",
    # For a subject that needs more than `declare_subject`.
    "Build": "subject",
    "Choice": "subject",
    "Program": "subject",
    "Subject": "subject",
    "GoModule": "deploy.go_module",
    "Installation": "deploy.installation",
    "subject_fixture": "deploy.registry",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lastrites' has no attribute {name!r}")
    return getattr(import_module(f"lastrites.{_HOMES[name]}"), name)
