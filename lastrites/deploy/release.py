"""One build of a subject in its clusters: its manifests, its hooks and its programs."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from lastrites.deploy.hooks import Hooks
from lastrites.deploy.manifests import InstalledManifests
from lastrites.deploy.pod.preparation import for_workload
from lastrites.deploy.pod.program import PodProgram
from lastrites.deploy.program import LocalProgram
from lastrites.environment.control_plane import ControlPlane
from lastrites.errors import NotApplicable
from lastrites.kube.kinds import Json
from lastrites.names import MAIN_CLUSTER
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Build


class Release:
    """`action` is how it comes into the cluster, in Helm's words: `install` or `upgrade`."""

    def __init__(
        self, build: Build, run: ScenarioRun, planes: Mapping[str, ControlPlane], action: str
    ) -> None:
        self._planes, self._run, self.action = planes, run, action
        if build.for_cluster:
            rendered = build.for_cluster(planes[MAIN_CLUSTER].api, action == "upgrade")
            build = replace(
                build, manifests=rendered.manifests, hooks=rendered.hooks, programs=rendered.programs
            )
        self.build = build
        self.programs = [
            (PodProgram if each.deployment else LocalProgram)(each, build, run, planes)
            for each in build.programs
            if each.cluster in planes
        ]
        self.pods = [each for each in self.programs if isinstance(each, PodProgram)]
        self._in_clusters = {
            cluster: InstalledManifests(plane, build.manifests, self.programs)
            for cluster, plane in planes.items()
        }
        self.manifests = self._in_clusters[MAIN_CLUSTER]
        self.hooks = Hooks(planes[MAIN_CLUSTER], build.hooks, self._run_to_end)
        self.awaits_hooks = bool(self.hooks.at(f"post-{action}"))

    def join(self, run: ScenarioRun) -> None:
        self._run = run
        for program in self.programs:
            program.run = run

    def install(self) -> None:
        for each in self._in_clusters.values():
            each.install_crds()
        for hook in self.build.hooks:
            self._run.redactor.learn(hook)
        with self.apart_from_the_scenario():
            self.hooks.run(f"pre-{self.action}")
        for each in self._in_clusters.values():
            each.install_the_rest(self._run.redactor)

    def make_way_for(self, successor: Build) -> None:
        for each in self._in_clusters.values():
            each.uninstall(successor.manifests)
            each.routes.close()

    @contextmanager
    def apart_from_the_scenario(self) -> Iterator[None]:
        """What is written meanwhile belongs to the installation, so no scenario's clean-up removes it."""
        proxy = self._planes[MAIN_CLUSTER].proxy
        observer, proxy.observer = proxy.observer, None if self.build.hooks else proxy.observer
        try:
            yield
        finally:
            proxy.observer = observer

    def close(self) -> None:
        with ExitStack() as removing:
            removing.callback(self.hooks.close)
            for each in self._in_clusters.values():
                removing.callback(each.close)

    def _run_to_end(self, workload: Json) -> None:
        beside = self.build.programs[0]
        if not beside.sandbox.enabled:
            raise NotApplicable(
                f"the hook {workload['metadata']['name']} runs from an image, which needs the sandbox"
            )
        PodProgram(for_workload(workload, beside), Build(), self._run, self._planes).run_to_end()
