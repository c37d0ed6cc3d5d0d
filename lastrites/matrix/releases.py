"""The releases of a subject that can be had, and those that are already here."""

import re

from packaging.version import Version

from lastrites.environment.embedded import programs
from lastrites.errors import BadInput
from lastrites.host import cache, conda, go
from lastrites.subject import KUBERNETES, Subject
from lastrites.versions import as_kubernetes, as_release, is_folder


def releases_between(subject: Subject, one: str, other: str) -> list[str]:
    """Oldest first, with both ends, and with no pre-release between them."""
    if subject is KUBERNETES:
        ends = [_kubernetes_release(each) for each in (one, other)]
        served = programs.releases()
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
    """Those that need no build: a guess from names in the cache, which only decides what is tried first."""
    names = [f"{each.name}-" for each in cache.entry("").glob(f"*/{subject.name}-*") if each.is_dir()]
    if subject is KUBERNETES:
        names += [f"-{each}-" for each in conda.versions(programs.PACKAGE)]
    return {each for each in releases if re.search(rf"-v?{re.escape(each)}-", " ".join(names))}


def _kubernetes_release(text: str) -> str:
    if is_folder(series := as_kubernetes(text)):
        raise BadInput(f"{text} is a folder. To bisect a checkout, use `git bisect run` with --git-bisect")
    return programs.resolve(series)


def _release(text: str) -> str:
    if release := as_release(text):
        return release
    raise BadInput(f"{text!r} is not a whole release number: write one like v1.8.4")
