"""The order of a first run: check the options, fetch Kubernetes, and build while other scenarios run."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import filelock

from lastrites.environment.environment import Environment
from lastrites.errors import LastritesError
from lastrites.host import cache, progress
from lastrites.host.files import write_atomically
from lastrites.subject import Subject

_HANDOVER_SECONDS = 1


class Preparation:
    """xdist's workers take turns in `shared`, so that they agree on an order, and each thing is said once."""

    def __init__(self, environment: Environment, shared: Path) -> None:
        self._environment, self._shared = environment, shared
        self._later: list[Subject] = []

    def begin(self, subjects: Sequence[Subject]) -> None:
        agreed = self._shared / "beginning.json"
        with filelock.FileLock(self._shared / "beginning.lock"):
            if agreed.exists():
                self._follow(subjects, **json.loads(agreed.read_text()))
            else:
                self._lead(subjects, agreed)
        self._environment.build_meanwhile(self._later)

    def turn(self, subject: Subject) -> int:
        """0 for what can run at once, and then the order in which the builds will be ready."""
        return self._later.index(subject) + 1 if subject in self._later else 0

    def finish(self, subject: Subject) -> None:
        """Wait for its build. Of the workers that wait, one shows it."""
        display = filelock.FileLock(self._shared / "display.lock", timeout=_HANDOVER_SECONDS)
        while self._environment.is_building(subject):
            # After another worker's display, this one's build is most often a moment from its end too.
            with suppress(filelock.Timeout), display:
                if self._environment.is_building(subject, seconds=_HANDOVER_SECONDS):
                    print(file=sys.stderr)  # pytest is in the middle of a line
                    with progress.working(f"building {subject.name}"):
                        self._environment.is_building(subject, seconds=None)
        self._environment.take_build(subject)

    def _lead(self, subjects: Sequence[Subject], agreed: Path) -> None:
        try:
            with progress.summarized("checking the options"):
                later = self._environment.check(subjects)
            self._environment.fetch(each for each in subjects if each not in later)
        except LastritesError as error:
            write_atomically(agreed, json.dumps({"failure": str(error), "exit_code": error.exit_code}))
            raise
        names = [each.name for each in later]
        write_atomically(agreed, json.dumps({"later": names}))
        self._later = later
        if later:
            progress.say(f"building {' and '.join(names)} in the background. What needs no build runs first.")

    def _follow(
        self, subjects: Sequence[Subject], later: Sequence[str] = (), failure: str = "", exit_code: int = 1
    ) -> None:
        if failure:
            error = LastritesError(failure)
            error.exit_code = exit_code
            raise error
        self._later = [each for each in subjects if each.name in later]
        with cache.just_refreshed():
            self._environment.fetch(each for each in subjects if each.name not in later)
