"""Release numbers and ranges of them."""

import re
from collections.abc import Iterable

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from lastrites.errors import BadInput

_RELEASE = re.compile(r"v?(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)")
_KUBERNETES = re.compile(r"v?(1\.\d+(?:\.\d+)?)")
_NEWER_THAN_EVERY_RELEASE = Version("999999")


def as_release(text: str) -> str | None:
    """`1.8.4` and `v1.8.4` are both `v1.8.4`; what is not a release is None."""
    found = _RELEASE.fullmatch(text.strip())
    return f"v{found[1]}" if found else None


def as_kubernetes(text: str) -> str:
    found = _KUBERNETES.fullmatch(text.strip())
    if not found:
        raise BadInput(f"{text!r} is not a Kubernetes version: write one like 1.34 or 1.34.3")
    return found[1]


def in_ranges(version: str | None, ranges: Iterable[str]) -> bool:
    """Whether any range holds the version. A pre-release counts as its release, None as the newest."""
    number = Version(Version(version).base_version) if version else _NEWER_THAN_EVERY_RELEASE
    return any(number in SpecifierSet(each) for each in ranges)
