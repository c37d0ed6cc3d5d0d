"""What one pytest process keeps from scenario to scenario: control planes, builds and a running subject."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from lastrites.environment.choose import choose_backend
from lastrites.environment.control_plane import ControlPlane
from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError, NotApplicable
from lastrites.host import background
from lastrites.host.workspace import Workspace
from lastrites.names import MAIN_CLUSTER
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES, Build, Choice, Identity, Origin, Subject
from lastrites.versions import is_folder

T = TypeVar("T")
_VACANT = object()
_UNKNOWN = "unknown"


class Environment:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.backend = choose_backend(settings)
        self.kubernetes = _UNKNOWN if is_folder(settings.kubernetes) else settings.kubernetes or _UNKNOWN
        self.builds: dict[Subject, Build] = {}
        self.workspace = Workspace()
        self._has_kubernetes = False
        self._building: dict[Subject, Future[Build]] = {}
        self._planes: dict[str, tuple[ControlPlane, Future[None]]] = {}
        self._setup = ClusterSetup()  # of the main cluster
        self._kept: Any = _VACANT
        self._kept_for: str | None = None
        self._evicting = ExitStack()

    def prepare(self, subjects: Iterable[Subject]) -> None:
        """Make everything ready now. pytest takes the steps one by one."""
        self.fetch(subjects)
        self.open()

    def check(self, subjects: Sequence[Subject]) -> list[Subject]:
        """Refuse a bad version or folder, before any slow work. Returns what can be built meanwhile."""
        with background.until_slow_work():
            self._fetch_kubernetes()
        for subject in subjects:
            with background.until_slow_work():
                self.builds[subject] = self._obtain(subject)
        unbuilt = [each for each in subjects if each not in self.builds]
        # Any other cluster is surveyed for what every subject would touch, before the first write.
        if self.settings.backend != "embedded":
            return []
        return unbuilt if self.builds else unbuilt[1:]  # with nothing to run, the first is waited for

    def fetch(self, subjects: Iterable[Subject]) -> None:
        self._fetch_kubernetes()
        for subject in subjects:
            if subject not in self.builds:
                self.builds[subject] = self._obtain(subject)

    def build_meanwhile(self, subjects: Iterable[Subject]) -> None:
        if jobs := {each: partial(self._obtain, each) for each in subjects}:
            self._building = background.one_by_one(jobs)

    def is_building(self, subject: Subject, seconds: float | None = 0) -> bool:
        """Whether it still is, after a wait of up to that long."""
        return subject in self._building and bool(wait([self._building[subject]], seconds).not_done)

    def take_build(self, subject: Subject) -> None:
        """Raises if it was built meanwhile, and that failed."""
        if subject in self._building:
            self.builds[subject] = self._building[subject].result()

    def open(self) -> None:
        self.kubernetes = self.backend.open(self.builds, self.workspace) or self.kubernetes

    def choice(self, subject: Subject) -> Choice:
        return self.settings.choices.get(subject.name, subject.default)

    def identify(self, subject: Subject) -> Identity:
        if subject is KUBERNETES:
            version = None if self.kubernetes == _UNKNOWN else f"v{self.kubernetes}"
            own: Origin = "custom" if is_folder(self.settings.kubernetes) else "upstream"
            return Identity(
                subject.name, version, "installed" if self.settings.backend == "existing" else own
            )
        return subject.identify(self.choice(subject))

    def receive(self, subject: Subject, setup: ClusterSetup | None = None) -> None:
        """Make ready for a scenario: nothing of another subject runs, and no control plane is broken."""
        if subject.name != self._kept_for:
            self.evict()
        self._kept_for = subject.name
        self._setup = setup or ClusterSetup.of(subject)
        for cluster, (plane, started) in list(self._planes.items()):
            if cluster == MAIN_CLUSTER and not plane.suits(self._setup):
                self._discard(cluster)
                continue
            try:
                if started.done():
                    started.result()
                    plane.check()
                    plane.restore()
            except LastritesError:
                self._discard(cluster)
        self.backend.admit(subject)
        for cluster in self.clusters_of(subject):
            self._launch(cluster)

    def expect(self, subject: Subject) -> None:
        """Its scenarios come next, so its control planes may as well start during this one's waits."""
        for cluster in self.clusters_of(subject):
            self._launch(cluster)

    def plane(self, cluster: str = MAIN_CLUSTER) -> ControlPlane:
        if not self.backend.offers(cluster):
            raise NotApplicable(f"it needs another cluster: give --cluster-kubeconfig {cluster}=FILE")
        self._launch(cluster)
        plane, started = self._planes[cluster]
        started.result()
        return plane

    def kept_for_subject(self, start: Callable[[], AbstractContextManager[T]]) -> T:
        """Something slow to start, kept until a scenario about another subject comes."""
        if self._kept is _VACANT:
            self._kept = self._evicting.enter_context(start())
        found: T = self._kept
        return found

    def evict(self) -> None:
        self._kept = _VACANT
        self._evicting.close()

    def close(self) -> None:
        with ExitStack() as closing:
            closing.callback(self.workspace.close)
            closing.callback(self.backend.close)
            for plane, _ in self._planes.values():
                closing.callback(plane.close)
            closing.callback(self.evict)

    def clusters_of(self, subject: Subject) -> list[str]:
        """Those that it asks for and that this run can have."""
        return list(filter(self.backend.offers, subject.clusters))

    def _discard(self, cluster: str) -> None:
        self.evict()
        plane, started = self._planes.pop(cluster)
        wait([started])
        plane.close()

    def _fetch_kubernetes(self) -> None:
        if not self._has_kubernetes:
            self.kubernetes, self._has_kubernetes = self.backend.prepare(), True

    def _obtain(self, subject: Subject) -> Build:
        build, extra = subject.obtain(self.choice(subject)), self.settings.flags.get(subject.name, ())
        return replace(build, flags=(*build.flags, *extra))

    def _launch(self, cluster: str) -> None:
        if cluster in self._planes:
            return
        plane = self.backend.plane(cluster, self.workspace.folder(cluster))
        if cluster == MAIN_CLUSTER:
            plane.setup = self._setup
        started: Future[None] = Future()
        self._planes[cluster] = plane, started

        def start() -> None:
            try:
                started.set_result(plane.start())
            except BaseException as error:
                started.set_exception(error)

        threading.Thread(target=start, name=f"start {cluster}", daemon=True).start()
