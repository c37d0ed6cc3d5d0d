"""The one launcher: a subject's manifests in its clusters, and its programs running against them."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from http import HTTPStatus

from lastrites.deploy.controller import Controller
from lastrites.deploy.pod import identity
from lastrites.deploy.release import Release
from lastrites.deploy.startup import Startup, writes_of
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.entries import Key, Note, Write
from lastrites.history.redaction import Redactor
from lastrites.host.ports import on_free_port
from lastrites.host.process import Crashed
from lastrites.kube.kinds import API_SERVICE, CRD, WEBHOOK_CONFIGURATIONS
from lastrites.names import MAIN_CLUSTER, is_scenario_namespace
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Build

_Additions = tuple[Mapping[str, str], Collection[int], Sequence[str]]


class Installation:
    """It stays until a scenario about another subject comes."""

    @staticmethod
    def of(run: ScenarioRun) -> "Installation":
        """The subject's, made if need be, and from now on this scenario's. Nothing runs until `start`."""
        installation = run.clusters.environment.kept_for_subject(lambda: closing(Installation(run)))
        installation._join(run)
        return installation

    def __init__(self, run: ScenarioRun) -> None:
        environment, self._subject = run.clusters.environment, run.subject
        self.planes = {
            cluster: environment.plane(cluster) for cluster in environment.clusters_of(run.subject)
        }
        self.run, self.started = run, False
        self.controllers: dict[str, Controller] = {}  # new ones after each `install` and `upgrade`
        self._releases: list[Release] = []  # all that have something in the clusters, the current one last
        self._is_as_shipped = False  # the subject's own build, freshly installed
        self._additions: _Additions = ({}, (), ())
        self._outcomes: dict[Hashable, LastritesError | None] = {}
        self._secrets = Redactor()  # its own, and those that a remembered failure may quote
        self._running = ExitStack()
        self._written_earlier: dict[Key, Write] = {}

    @property
    def written(self) -> dict[Key, Write]:
        """Its programs' last write to each object, in this scenario or to what has outlasted another."""
        return self._written_earlier | {each.key: each for each in writes_of(self.controllers, self.run)}

    @property
    def removable_crds(self) -> list[str]:
        """The names of those that a whole uninstallation deletes."""
        return self._release.manifests.removable_crds

    @property
    def webhook_servers(self) -> list[Controller]:
        """Those that the API server has called."""
        called = self._release.manifests.routes.services.called
        return [each for name, each in self.controllers.items() if name in called]

    @property
    def may_make_crds(self) -> bool:
        release = self._release
        # What an aggregated role allows is unknown until its controller has filled it in.
        is_unknown = any("aggregationRule" in each for each in release.build.manifests)
        return is_unknown or any(identity.may_create(each.pod, each.plane, CRD) for each in release.pods)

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
        for cluster in self.planes:
            self.run.clusters.recorder(cluster)
        self.run.lifetime.callback(self._leave)
        self._additions = env or {}, open_ports, flags
        kinds = [each["kind"] for each in self.run.build.samples[-1:]]
        self._once(repr((self._additions, kinds, self._is_as_shipped)), self._start)

    def start_controllers(self) -> None:
        Startup(self.run, self._release, self.controllers).start_controllers()

    def uninstall(self, *, crds: bool) -> None:
        """As `helm uninstall` or `kubectl delete -f`, with the controllers gone before anything else is.

        It does not wait for the CRDs to go. Its namespaces stay. The next scenario finds it installed again.
        """
        self.run.needs_own_subject(f"uninstall {self._subject.name}")
        release, self._is_as_shipped = self._release, False
        release.hooks.run("pre-delete")
        self._stop_in_mid_scenario()
        release.manifests.uninstall()
        if crds:
            release.manifests.delete_crds()
        self.run.history.act(Note(f"uninstalled {self._subject.name}" + " with its CRDs" * crds))
        release.hooks.run("post-delete")

    def install(self, build: Build | None = None) -> None:
        """Afresh, instead of what is there, and started. By default the subject's own build."""
        self.run.needs_own_subject(f"install {self._subject.name}")
        self._stop_in_mid_scenario()
        self._install(build or self.run.build)
        self.run.history.act(Note(f"installed {self._subject.name}"))
        self.start(*self._additions)

    def upgrade(self) -> None:
        """To the subject's own build, over what is installed, as `helm upgrade` does. It is started."""
        self.run.needs_own_subject(f"upgrade {self._subject.name}")
        self._stop_in_mid_scenario()
        self._is_as_shipped = False
        self._release.make_way_for(self.run.build)
        self._add(Release(self.run.build, self.run, self.planes, "upgrade"))
        self.run.history.act(Note(f"upgraded {self._subject.name}"))
        self.start(*self._additions)

    def close(self) -> None:
        with ExitStack() as removing:
            while self._releases:
                removing.callback(self._releases.pop().close)
            self._stop()

    @property
    def _release(self) -> Release:
        return self._releases[-1]

    def _join(self, run: ScenarioRun) -> None:
        is_new, self.run = run is not self.run or not self._releases, run
        run.redactor.learn_from(self._secrets)
        if is_new and not self._is_as_shipped:
            self._additions = {}, (), ()
            self._once("install", lambda: self._install(run.build))
        self._release.join(run)
        for controller in self.controllers.values():
            controller.run = run

    def _once(self, attempt: Hashable, action: Callable[[], None]) -> None:
        """What has never worked, and failed with no fault of a scenario's, is not waited for again."""
        if failure := self._outcomes.get(attempt):
            raise failure
        try:
            action()
        except LastritesError as error:
            if not (self.run.faults.injected or isinstance(error, (Crashed, NotApplicable))):
                self._outcomes.setdefault(attempt, error)
                self._secrets.learn_from(self.run.redactor)
            raise
        self._outcomes[attempt] = None

    def _install(self, build: Build) -> None:
        self._is_as_shipped = False
        self.close()
        self._add(Release(build, self.run, self.planes, "install"))
        self._is_as_shipped = build is self.run.build

    def _add(self, release: Release) -> None:
        self._releases.append(release)
        names = (each.program.name for each in release.programs)
        self.controllers = {
            name: Controller(name, self.run, each) for name, each in zip(names, release.programs, strict=True)
        }
        release.install()
        release.manifests.adopt_crds()
        self._secrets.learn_from(self.run.redactor)
        if self._subject.builtin_controllers != "none":
            self.planes[MAIN_CLUSTER].start_builtin_controllers()

    def _start(self) -> None:
        release, run = self._release, self.run
        for warning in (
            *release.manifests.left_out,
            *(limit for each in release.pods for limit in each.limits),
        ):
            run.remarks.warn(warning)
        for program in release.programs:
            program.more_env, program.more_ports, program.more_flags = self._additions
        services = release.manifests.routes.services
        services.forget_calls()
        run.waiter.health_checks.append(services.check)
        if self.started:
            self.start_controllers()
        else:
            on_free_port(lambda port: self._start_afresh())

    def _start_afresh(self) -> None:
        self._stop()  # an attempt that lost its port
        Startup(self.run, self._release, self.controllers).afresh(self._running)
        self.started = True

    def _stop_in_mid_scenario(self) -> None:
        for controller in self.controllers.values():
            if controller.running:
                controller.stop()
        self._stop()

    def _stop(self) -> None:
        self.started = False
        for controller in self.controllers.values():
            controller.kill()
        self._running.close()

    def _leave(self) -> None:
        """Called before the scenario's clean-up, every write of which a dead webhook would refuse."""
        lasting = (each for each in self.written.values() if not is_scenario_namespace(each.namespace))
        self._written_earlier = {each.key: each for each in lasting if self.run.id not in each.name}
        dead = any(not each.running for each in self.controllers.values())
        if not (self._subject.keeps_running and self.started and self._is_as_shipped) or (
            dead and self._release.manifests.webhooks
        ):
            self._stop()
            self._withdraw_what_it_registered()

    def _withdraw_what_it_registered(self) -> None:
        kinds = {each.plural: each for each in (*WEBHOOK_CONFIGURATIONS, API_SERVICE)}
        for each in self.run.history.entries:
            is_made = isinstance(each, Write) and each.resource in kinds and each.code == HTTPStatus.CREATED
            if isinstance(each, Write) and is_made and each.actor in self.controllers:
                with suppress(LastritesError):  # the clean-up tries again, and says what is in the way
                    self.planes[each.cluster].uninstall(kinds[each.resource].manifest(each.name))
