"""Release numbers and ranges of them."""

import bisect
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from lastrites.errors import BadInput

_PRE_RELEASE = r"(?:-(?:alpha|beta|rc)\.\d+)?"
_RELEASE = re.compile(rf"v?(\d+\.\d+\.\d+{_PRE_RELEASE})")
_KUBERNETES = re.compile(rf"v?(1\.\d+(?:\.\d+{_PRE_RELEASE})?)")
_NEWER_THAN_EVERY_RELEASE = Version("999999")


def as_release(text: str) -> str | None:
    """`1.8.4` and `v1.8.4` are both `v1.8.4`; what is not a release is None."""
    found = _RELEASE.fullmatch(text.strip())
    return f"v{found[1]}" if found else None


def as_kubernetes(text: str, folder: Path = Path()) -> str:
    """`1.34`, `1.34.3`, `1.38.0-rc.0`, or the absolute path of a folder, which may be given from `folder`."""
    if found := _KUBERNETES.fullmatch(text.strip()):
        return found[1]
    path = folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib's raises on an unknown ~user)
    if text.strip() and os.path.isdir(path):  # noqa: PTH112 (and on a name that is too long)
        return str(path.resolve())
    raise BadInput(
        f"{text!r} is not a Kubernetes version like 1.34 or 1.34.3, a checkout, or a folder of binaries"
    )


def is_folder(kubernetes: str | None) -> bool:
    """Whether what `as_kubernetes` returned is the user's own build, which may change unseen."""
    return Path(kubernetes or "").is_absolute()


def reported_kubernetes(text: str) -> str:
    """What git or a binary calls its version, in a form that compares: `v1.37.3-5-g1a` is `1.37.3+5.g1a`."""
    found = _RELEASE.match(text)
    if not found or not found[1].startswith("1."):
        raise BadInput(f"{text.strip()!r} is not a version of Kubernetes: build it with its tags, by `make`")
    rest = ".".join(re.findall(r"[0-9A-Za-z]+", text[found.end() :]))
    return f"{found[1]}+{rest}" if rest else found[1]


def in_series(version: str, series: str) -> bool:
    """`1.34.3` is in `1.34` and in `1.34.3`. A pre-release is only in itself."""
    return version == series or (version.startswith(f"{series}.") and "-" not in version)


def nearest_versions(versions: Sequence[str], wanted: str) -> Sequence[str]:
    """Up to five on each side. `versions` is oldest first."""
    at = bisect.bisect(versions, Version(wanted), key=Version)
    return versions[max(at - 5, 0) : at + 5]


def in_ranges(version: str | None, ranges: Iterable[str]) -> bool:
    """Whether any range holds the version. A pre-release counts as its release, None as the newest."""
    number = Version(Version(version).base_version) if version else _NEWER_THAN_EVERY_RELEASE
    return any(number in SpecifierSet(each) for each in ranges)
