"""The releases of a subject that can be had, and those that are already here."""

from packaging.version import Version

from lastrites.errors import BadInput
from lastrites.host import cache, conda, go
from lastrites.subject import KUBERNETES, Subject
from lastrites.versions import as_kubernetes, as_release

_CONTROL_PLANE = "kubernetes-server"


def releases_between(subject: Subject, one: str, other: str) -> list[str]:
    """Oldest first, with both ends, and with no pre-release between them."""
    if subject is KUBERNETES:
        series = [as_kubernetes(each) for each in (one, other)]
        served, ends = (
            conda.versions(_CONTROL_PLANE),
            [conda.resolve(_CONTROL_PLANE, each) for each in series],
        )
    elif subject.module:
        ends = [_release(each) for each in (one, other)]
        served = go.releases(subject.module)
    else:
        raise BadInput(f"{subject.name} has no releases to bisect")
    old, new = sorted(ends, key=Version)
    if old == new:
        raise BadInput(f"both ends are {old}: give two different releases")
    for end in ends:
        if end not in served:
            there = [each for each in served if not Version(each).is_prerelease]
            raise BadInput(f"{subject.name} has no release {end}. It has: {', '.join(there)}")
    inner = [each for each in served if Version(old) < Version(each) < Version(new)]
    return [old, *(each for each in inner if not Version(each).is_prerelease), new]


def in_cache(subject: Subject, releases: list[str]) -> set[str]:
    """A guess from the names of the cache's entries, which only decides what is tried first."""
    names = [f"{each.name}-" for each in cache.entry("").glob(f"*/{subject.name}-*") if each.is_dir()]
    return {release for release in releases if any(f"-{release}-" in name for name in names)}


def _release(text: str) -> str:
    if release := as_release(text):
        return release
    raise BadInput(f"{text!r} is not a whole release number: write one like v1.8.4")
