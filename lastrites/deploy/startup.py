"""How an installed release comes to run: its webhooks, its last hooks and its programs, in that order."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, suppress

from lastrites import timeouts
from lastrites.deploy.controller import Controller
from lastrites.deploy.release import Release
from lastrites.errors import LastritesError
from lastrites.history.entries import Write
from lastrites.host import cache
from lastrites.host.ports import free_port
from lastrites.host.process import Crashed, Failed
from lastrites.scenario.run import ScenarioRun

_RESTARTS = 2
_BACK_OFF = 10  # a kubelet's first, in seconds
_REMEDY = "A controller must keep running: check its command, and the arguments that it is given."


class Startup:
    def __init__(self, run: ScenarioRun, release: Release, controllers: Mapping[str, Controller]) -> None:
        self._run, self._release, self._controllers = run, release, controllers

    def afresh(self, until_stopped: ExitStack) -> None:
        release, run, name = self._release, self._run, self._run.subject.name
        if any(not each.is_isolated for each in release.pods):
            until_stopped.enter_context(cache.locked(f"ports/{name}", f"running {name}"))
        if run.clusters.setup.full:
            # On a starved machine, the rush of so many controllers' start can cost an operator its Lease.
            run.clusters.environment.plane().await_builtin_controllers()
        for program in release.programs:
            program.port = free_port()
            until_stopped.callback(program.release)
        until_stopped.callback(release.manifests.withdraw_webhooks)
        release.manifests.register_webhooks()  # first, as a program may put its own certificate into them
        try:
            if release.awaits_hooks:
                self._run_last_hooks()
            self._start_as_a_kubelet_would()
        except Crashed as crash:
            raise Crashed(f"{crash}\n{_REMEDY}") from None
        release.manifests.await_webhooks(run.waiter.check)
        if len(release.programs) > 1 and run.build.samples:
            kind = run.build.samples[-1]["kind"]
            timeouts.poll(
                lambda: any(each.watches_the_sample for each in release.programs),
                timeouts.CONTROLLER_START,
                lambda: f"none of {', '.join(self._controllers)} watches the kind {kind}",
            )
        release.manifests.adopt_crds()

    def start_controllers(self) -> None:
        self._launch(self._controllers)
        for controller in self._controllers.values():
            controller.await_ready()

    def _start_as_a_kubelet_would(self) -> None:
        """A Pod may count on a restart before it uses the CRDs or certificates that it or another makes."""
        run = self._run
        for _ in range(_RESTARTS if self._release.pods else 0):
            since = run.history.now
            try:
                return self.start_controllers()
            except (Crashed, Failed) as error:
                self._back_off(since)
                if not self._have_written(self._controllers, since):
                    raise
                run.remarks.warn(f"started again, as {str(error).partition('. ')[0]}")
        return self.start_controllers()

    def _back_off(self, since: int) -> None:
        """The other Pods run on, as one of them may be making what was missing."""
        run, everyone = self._run, self._controllers
        moment, seconds = run.history.now, run.history.seconds

        def may_do_better() -> bool:
            for controller in everyone.values():
                try:
                    controller.check()
                except Crashed:
                    controller.kill()
            ended = {name for name, each in everyone.items() if not each.running}
            has_changed = self._have_written(ended, since) or self._have_written(everyone, moment)
            return run.liveness.is_quiet(since=seconds) if has_changed else ended == set(everyone)

        with suppress(LastritesError):
            timeouts.poll(may_do_better, _BACK_OFF, str)

    def _have_written(self, names: Collection[str], since: int) -> bool:
        return any(not each.key.is_lease for each in writes_of(names, self._run, since))

    def _run_last_hooks(self) -> None:
        """They run beside the controllers, which then start again for the scenario."""
        release = self._release
        early = {each.program.name for each in release.pods if not each.missing}
        with release.apart_from_the_scenario():
            self._launch(early)
            try:
                release.hooks.run(f"post-{release.action}")
            except LastritesError:  # a Job is tried again, and this one may need the controllers
                for name in early:
                    with suppress(LastritesError):
                        self._controllers[name].await_ready()
                self._run.waiter.check()
                release.hooks.run(f"post-{release.action}")
            release.manifests.keep_changes_to_webhooks()
            for name in early:
                self._controllers[name].stop()
        release.awaits_hooks = False

    def _launch(self, names: Collection[str]) -> None:
        # One may be the maker of a Secret that another mounts.
        waiting = {each.program.name for each in self._release.pods if each.missing}
        for name in sorted(names, key=waiting.__contains__):
            self._controllers[name].launch()


def writes_of(actors: Collection[str], run: ScenarioRun, since: int = 0) -> Iterator[Write]:
    """Those that succeeded."""
    writes = (each for each in run.history.entries[since:] if isinstance(each, Write) and each.name)
    own = (each for each in writes if each.actor in actors and each.resource != "events")
    return (each for each in own if not (each.refused or each.canary))
