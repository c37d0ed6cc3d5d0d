"""Deletion and finalizer conformance tests for Kubernetes controllers.

These names are all that a scenario needs. They load on first use, so that importing the package is cheap.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lastrites.kube.kinds import Kind as Kind
    from lastrites.own.contract import DeletionContract as DeletionContract
    from lastrites.own.declare import declare_subject as declare_subject
    from lastrites.own.sample import Sample as Sample
    from lastrites.own.world import Operator as Operator
    from lastrites.results.known_bug import known_bug as known_bug
    from lastrites.scenario.assertions import eventually as eventually
    from lastrites.scenario.assertions import let_time_pass as let_time_pass
    from lastrites.scenario.assertions import never as never
    from lastrites.scenario.assertions import provoked as provoked
    from lastrites.scenario.assertions import settle as settle
    from lastrites.scenario.cluster import Cluster as Cluster
    from lastrites.scenario.conditions import Condition as Condition
    from lastrites.scenario.controller import Controller as Controller
    from lastrites.scenario.objects import Object as Object
    from lastrites.scenario.steps import Steps as Steps

_HOMES = {
    "Cluster": "scenario.cluster",
    "Condition": "scenario.conditions",
    "Controller": "scenario.controller",
    "DeletionContract": "own.contract",
    "Kind": "kube.kinds",
    "Object": "scenario.objects",
    "Operator": "own.world",
    "Sample": "own.sample",
    "Steps": "scenario.steps",
    "declare_subject": "own.declare",
    "eventually": "scenario.assertions",
    "known_bug": "results.known_bug",
    "let_time_pass": "scenario.assertions",
    "never": "scenario.assertions",
    "provoked": "scenario.assertions",
    "settle": "scenario.assertions",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lastrites' has no attribute {name!r}")
    return getattr(import_module(f"lastrites.{_HOMES[name]}"), name)
