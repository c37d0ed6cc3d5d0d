"""A known bug: an annotation on a scenario that asserts the right end state."""

from collections.abc import Sequence
from dataclasses import dataclass

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from lastrites.subject import Identity
from lastrites.versions import in_ranges

EVERY_VERSION = (">=0",)


@dataclass(frozen=True)
class KnownBug:
    url: str
    affects: tuple[str, ...] = EVERY_VERSION
    seen: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    disputed: str = ""
    only: str | None = None
    symptom: str = ""
    workaround: str = ""

    def __post_init__(self) -> None:
        for each in self.affects:
            SpecifierSet(each)
        for version in self.seen:
            if not in_ranges(version, self.affects):
                raise ValueError(f"{self.url} was seen on {version}, which is outside {list(self.affects)}")
        for version in self.passed:
            if in_ranges(version, self.affects):
                raise ValueError(f"{self.url} passed on {version}, which is inside {list(self.affects)}")

    def affects_version_of(self, subject: Identity) -> bool:
        return in_ranges(subject.version, self.affects)

    def was_seen_on(self, subject: Identity) -> bool:
        """A user's build may carry a fix whatever its version, so only our own builds count."""
        if subject.origin not in ("upstream", "model") or subject.version is None:
            return False
        return Version(subject.version) in map(Version, self.seen)


def known_bug(
    url: str,
    *,
    affects: Sequence[str] = EVERY_VERSION,
    seen: Sequence[str] = (),
    passed: Sequence[str] = (),
    disputed: str = "",
    only: str | None = None,
    symptom: str = "",
    workaround: str = "",
) -> pytest.MarkDecorator:
    """Say which bug a scenario's symptom belongs to.

    `affects` holds version ranges, known from the source. `seen` and `passed` hold the versions that were
    run, with and without the symptom. `disputed` says why upstream may not agree that it is a bug.
    `only` names the one parameter of the scenario to which all this applies. `symptom` and `workaround` say,
    in plain words for the catalogue, what a user sees and what they can do about it.
    """
    if any(isinstance(each, str) for each in (affects, seen, passed)):
        raise TypeError("affects, seen and passed each take a list")
    return pytest.mark.known_bug(
        KnownBug(url, tuple(affects), tuple(seen), tuple(passed), disputed, only, symptom, workaround)
    )
