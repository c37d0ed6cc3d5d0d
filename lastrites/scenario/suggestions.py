"""The commands worth trying while a scenario is paused."""

import functools
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.facts.objects import is_terminating
from lastrites.host import conda, progress
from lastrites.kube.kinds import EVENT, NAMESPACE, Kind
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.run import ScenarioRun

_MOST_NAMED = 3


def commands_to_try(run: ScenarioRun) -> list[str]:
    """Lines for a shell."""
    folder = _kubectl_folder()
    lines = [f'export PATH={shlex.quote(str(folder))}:"$PATH"'] if folder else []
    for name, recorder in run.clusters.recorders.items():
        if len(run.clusters.recorders) > 1:
            lines.append(f"# the {name}")
        lines.append(f"export KUBECONFIG={shlex.quote(str(recorder.plane.kubeconfig))}")
        lines += map(shlex.join, _commands_for(Cluster(run, name)))
    return lines


def _commands_for(cluster: Cluster) -> Iterator[list[str]]:
    present = [
        (cluster.recorder.kind_of(each.key), each)
        for each in cluster.history.latest()
        if each.key.cluster == cluster.plane.name and each.key.namespace in ("", cluster.namespace)
        if not (each.deleted or each.canary or each.key.is_event)
    ]

    def scope(kind: Kind) -> list[str]:
        return ["-n", cluster.namespace] if kind.namespaced else []

    for kind in dict.fromkeys(kind for kind, _ in present if kind != NAMESPACE):
        yield ["kubectl", "get", _resource(kind), *scope(kind)]
    yield ["kubectl", "events", *scope(EVENT)]
    terminating = [(kind, each) for kind, each in present if is_terminating(each)]
    for kind, each in terminating[:_MOST_NAMED]:
        target = [f"{_resource(kind)}/{each.key.name}", *scope(kind)]
        yield ["kubectl", "get", *target, "-o", "yaml"]
        yield [*_lastrites(), "why", *target, "--kubeconfig", str(cluster.plane.kubeconfig)]


def _resource(kind: Kind) -> str:
    return f"{kind.plural}.{kind.group}".rstrip(".")


@functools.cache
def _kubectl_folder() -> Path | None:
    """None if the user has a kubectl, or if none can be had: the pause is worth having anyway."""
    if shutil.which("kubectl"):
        return None
    try:
        return conda.install("kubernetes-client").program("kubectl").parent
    except LastritesError as error:
        progress.say(f"there is no kubectl on PATH, and {error}")
        return None


def _lastrites() -> list[str]:
    """The other terminal is unlikely to have this virtual environment active."""
    script = Path(sys.executable).with_name("lastrites")
    return [str(script)] if script.exists() else [sys.executable, "-m", "lastrites"]
