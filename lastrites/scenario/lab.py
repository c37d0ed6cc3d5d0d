"""What one pytest process keeps from scenario to scenario: control planes, builds and a running subject."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any, TypeVar

from lastrites.backends.choose import choose_backend
from lastrites.backends.plane import Plane
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.history import Tap
from lastrites.host.workspace import Workspace
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES, Build, Choice, Footprint, Identity, Subject

T = TypeVar("T")
_VACANT = object()


class Lab:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.backend = choose_backend(settings)
        self.kubernetes = settings.kubernetes or "unknown"
        self.builds: dict[str, Build] = {}
        self.tap = Tap()
        self.workspace = Workspace()
        self._planes: dict[str, tuple[Plane, Future[None]]] = {}
        self._resident: Any = _VACANT
        self._resident_of: str | None = None
        self._evicting = ExitStack()

    def prepare(self, subjects: Iterable[Subject]) -> None:
        """Download and build first, so that a bad version stops the run before any scenario."""
        self.kubernetes = self.backend.prepare()
        footprints: dict[str, dict[str, Footprint]] = {"cluster": {}}
        for subject in subjects:
            build, extra = subject.obtain(self.choice(subject)), self.settings.flags.get(subject.name, ())
            self.builds[subject.name] = replace(build, flags=(*build.flags, *extra))
            for place in self._places(subject):
                footprints.setdefault(place, {})[subject.name] = subject.footprint(build)
        self.kubernetes = self.backend.open(footprints, self.workspace) or self.kubernetes

    def choice(self, subject: Subject) -> Choice:
        return self.settings.choices.get(subject.name, subject.default)

    def identify(self, subject: Subject) -> Identity:
        if subject is KUBERNETES:
            version = None if self.kubernetes == "unknown" else f"v{self.kubernetes}"
            return Identity(
                subject.name, version, "installed" if self.settings.backend == "existing" else "upstream"
            )
        return subject.identify(self.choice(subject))

    def receive(self, subject: Subject) -> None:
        """Make ready for a scenario: nothing of another subject runs, and no control plane is broken."""
        if subject.name != self._resident_of:
            self.evict()
        self._resident_of = subject.name
        for place, (plane, started) in list(self._planes.items()):
            try:
                if started.done():
                    started.result()
                    plane.check()
            except LastritesError:
                self.evict()
                del self._planes[place]
                plane.close()
        self.backend.admit(subject.name)
        for place in self._places(subject):
            self._launch(place)

    def expect(self, subject: Subject) -> None:
        """Its scenarios come next, so its control planes may as well start during this one's waits."""
        for place in self._places(subject):
            self._launch(place)

    def plane(self, place: str = "cluster") -> Plane:
        if place == "seed" and not self.backend.has_seed:
            raise NotApplicable("it needs a standalone seed: give --seed-kubeconfig")
        self._launch(place)
        plane, started = self._planes[place]
        started.result()
        return plane

    def resident(self, start: Callable[[], AbstractContextManager[T]]) -> T:
        """Something slow to start, kept until a scenario about another subject comes."""
        if self._resident is _VACANT:
            self._resident = self._evicting.enter_context(start())
        found: T = self._resident
        return found

    def evict(self) -> None:
        self._resident = _VACANT
        self._evicting.close()

    def close(self) -> None:
        with ExitStack() as closing:
            closing.callback(self.workspace.close)
            closing.callback(self.backend.close)
            for plane, _ in self._planes.values():
                closing.callback(plane.close)
            closing.callback(self.evict)

    def _places(self, subject: Subject) -> list[str]:
        return ["cluster", "seed"] if subject.needs_seed and self.backend.has_seed else ["cluster"]

    def _launch(self, place: str) -> None:
        if place in self._planes:
            return
        plane = self.backend.plane(place, self.workspace.folder(place), self.tap)
        started: Future[None] = Future()
        self._planes[place] = plane, started

        def start() -> None:
            try:
                started.set_result(plane.start())
            except BaseException as error:
                started.set_exception(error)

        threading.Thread(target=start, name=f"start {place}", daemon=True).start()
