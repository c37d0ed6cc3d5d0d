"""Names that a release offered and that have moved since. Programs written against them keep working."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each module that has gone, the modules that now hold its names.
_MODULES: dict[str, tuple[str, ...]] = {
    "lastrites.own": (),
    "lastrites.own.contract": ("lastrites.contract.checks",),
    "lastrites.own.declare": ("lastrites.contract.declare",),
    "lastrites.own.sample": ("lastrites.contract.sample",),
    "lastrites.own.world": ("lastrites.contract.operator",),
    "lastrites.plugin.scenarios": ("lastrites.deploy.registry", "lastrites.results.scenarios"),
    "lastrites.scenario.faults": ("lastrites.proxy.faults",),
    "lastrites.scenario.conditions": ("lastrites.history.conditions",),
    "lastrites.scenario.controller": ("lastrites.deploy.controller",),
    "lastrites.scenario.tracked": ("lastrites.history.tracked",),
    "subjects.cloud_provider.world": ("subjects.cloud_provider.services", "subjects.cloud_provider.manager"),
    "subjects.cluster_api.world": ("subjects.cluster_api.machines",),
    "subjects.presets.world": ("subjects.presets.seeds",),
}

# Flags that each give the kubeconfig of the cluster with one name.
KUBECONFIG_FLAGS = {"--seed-kubeconfig": "seed"}


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=not _MODULES[name]) if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        for home in map(import_module, _MODULES[module.__name__]):
            vars(module).update({name: value for name, value in vars(home).items() if name[0] != "_"})


def forward() -> None:
    sys.meta_path.append(_Forwarder())
