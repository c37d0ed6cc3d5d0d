"""The one launcher: a subject's manifests in its clusters, and its programs running against them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing

from lastrites import timeouts
from lastrites.deploy.controller import Controller
from lastrites.deploy.manifests import InstalledManifests
from lastrites.deploy.pod.program import PodProgram
from lastrites.deploy.program import LocalProgram
from lastrites.host import cache
from lastrites.host.ports import free_port, on_free_port
from lastrites.host.process import Crashed
from lastrites.names import MAIN_CLUSTER
from lastrites.scenario.run import ScenarioRun


class Installation:
    """It stays until a scenario about another subject comes."""

    @staticmethod
    def of(run: ScenarioRun) -> "Installation":
        """The subject's, made if need be, and from now on this scenario's. Nothing runs until `start`."""
        installation = run.clusters.environment.kept_for_subject(lambda: closing(Installation(run)))
        installation.run = run
        for program in installation._programs:
            program.run = installation.controllers[program.program.name].run = run
        return installation

    def __init__(self, run: ScenarioRun) -> None:
        environment, self._subject = run.clusters.environment, run.subject
        self.planes = {
            cluster: environment.plane(cluster) for cluster in environment.clusters_of(run.subject)
        }
        self.run, self.started = run, False
        self._programs = [
            (PodProgram if each.deployment else LocalProgram)(each, run, self.planes)
            for each in run.build.programs
            if each.cluster in self.planes
        ]
        self._pods = [each for each in self._programs if isinstance(each, PodProgram)]
        self.controllers = {
            each.program.name: Controller(each.program.name, run, each) for each in self._programs
        }
        self._running = ExitStack()
        with ExitStack() as installed:
            self._manifests = {
                cluster: installed.enter_context(
                    closing(InstalledManifests(plane, run.build.manifests, self._programs))
                )
                for cluster, plane in self.planes.items()
            }
            for each in self._manifests.values():
                each.install(run.redactor)
            self._installed = installed.pop_all()
        if run.subject.builtin_controllers != "none":
            self.planes[MAIN_CLUSTER].start_builtin_controllers()

    def controller(self, name: str) -> Controller:
        """For an `installed` subject, one that cannot be stopped or read."""
        return self.controllers.get(name) or Controller(name, self.run)

    def start(
        self,
        env: Mapping[str, str] | None = None,
        open_ports: Collection[int] = (),
        flags: Sequence[str] = (),
    ) -> None:
        """Return once each program is ready. The arguments are the running scenario's additions to each."""
        run = self.run
        for cluster in self.planes:
            run.clusters.recorder(cluster)
        run.remarks.warnings += self._manifests[MAIN_CLUSTER].left_out
        run.remarks.warnings += [limit for each in self._pods for limit in each.limits]
        run.lifetime.callback(self._leave)
        for program in self._programs:
            program.more_env, program.more_ports, program.more_flags = env or {}, open_ports, flags
        if self.started:
            self.start_controllers()
        else:
            on_free_port(lambda port: self._start_afresh(run))

    def start_controllers(self) -> None:
        # One may be the maker of a Secret that another mounts.
        waiting = {each.program.name for each in self._pods if each.missing}
        for name in sorted(self.controllers, key=waiting.__contains__):
            self.controllers[name].launch()
        for controller in self.controllers.values():
            controller.await_ready()

    def close(self) -> None:
        with self._installed:
            self._stop()

    def _start_afresh(self, run: ScenarioRun) -> None:
        self._stop()  # an attempt that lost its port
        if any(not each.is_isolated for each in self._pods):
            self._running.enter_context(
                cache.locked(f"ports/{self._subject.name}", f"running {self._subject.name}")
            )
        if run.clusters.setup.full:
            # On a starved machine, the rush of so many controllers' start can cost an operator its Lease.
            self.planes[MAIN_CLUSTER].await_builtin_controllers()
        for program in self._programs:
            program.port = free_port()
        manifests = self._manifests[MAIN_CLUSTER]
        self._running.callback(manifests.withdraw_webhooks)
        manifests.register_webhooks()  # first, as a program may put its own certificate into them
        try:
            self.start_controllers()
        except Crashed as crash:
            remedy = (
                "\nA controller must keep running: check its command, and the arguments that it is given."
            )
            raise Crashed(f"{crash}{remedy}") from None
        manifests.await_webhooks(run.waiter.check)
        if len(self._programs) > 1 and run.build.samples:
            timeouts.poll(
                lambda: any(each.watches_the_sample for each in self._programs),
                timeouts.CONTROLLER_START,
                lambda: (
                    f"none of {', '.join(self.controllers)} watches the kind {run.build.samples[-1]['kind']}"
                ),
            )
        self.started = True

    def _stop(self) -> None:
        self.started = False
        for controller in self.controllers.values():
            controller.kill()
        for pod in self._pods:
            pod.release()
        self._running.close()

    def _leave(self) -> None:
        """Called before the scenario's clean-up, every write of which a dead webhook would refuse."""
        dead = any(not each.running for each in self.controllers.values())
        if not (self._subject.keeps_running and self.started) or (
            dead and self._manifests[MAIN_CLUSTER].webhooks
        ):
            self._stop()
