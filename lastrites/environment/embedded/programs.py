"""Where etcd and Kubernetes' own programs come from: conda-forge, a Go build, or a folder of the user's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from lastrites.environment.embedded import build
from lastrites.errors import BadInput, LastritesError
from lastrites.host import background, cache, conda, go
from lastrites.host.commands import ask
from lastrites.versions import in_series, is_folder, nearest_versions, reported_kubernetes

DEFAULT_KUBERNETES = "1.34"  # the newest that conda-forge has, so that the default needs no build
PACKAGE = "kubernetes-server"


@dataclass(frozen=True)
class Programs:
    """etcd, kube-apiserver, kube-controller-manager and kube-scheduler."""

    version: str  # like 1.34.3 or 1.38.0-rc.0, or 1.37.3+5.g1a2b3c4 between releases
    _paths: Mapping[str, Path]

    @classmethod
    def fetch(cls, kubernetes: str | None = None) -> "Programs":
        """`kubernetes` is what `as_kubernetes` returns."""
        wanted = kubernetes or DEFAULT_KUBERNETES
        if is_folder(wanted):
            return _from_folder(Path(wanted))
        if version := _built_before(wanted):
            return cls(version, _all_in(build.build_release(version)))
        try:
            return _from_conda_forge(wanted)
        except conda.NotOffered as lack:
            version = _newest_served(wanted, lack)
        return cls(version, _all_in(build.build_release(version)))

    def path(self, name: str) -> Path:
        return self._paths[name]

    @cached_property
    def etcd_version(self) -> str:
        return _version_of(self.path("etcd"), r"etcd Version: (\S+)")


def releases() -> list[str]:
    """All that can be asked for, oldest first."""
    return sorted({*conda.versions(PACKAGE), *_served()}, key=Version)


def resolve(series: str) -> str:
    """The release that `1.34` stands for, without fetching it."""
    try:
        return _built_before(series) or _packaged(series)
    except conda.NotOffered as lack:
        return _newest_served(series, lack)


def _packaged(series: str) -> str:
    version = conda.resolve(PACKAGE, series)
    conda.resolve("etcd")  # which some platforms lack
    return version


def _from_conda_forge(series: str) -> Programs:
    version = _packaged(series)
    background.slow_work()
    server = conda.install_exactly(PACKAGE, version)
    return Programs(server.version, _all_in(server.prefix / "bin") | {"etcd": _packaged_etcd()})


def _packaged_etcd() -> Path:
    return conda.install("etcd").program("etcd")


def _built_before(series: str) -> str | None:
    """So that a warm run needs no network."""
    if cache.is_whole(cache.entry(build.release_entry(series))):
        return series
    return cache.recall(_newest_entry(series))


def _newest_entry(series: str) -> str:
    return f"go/newest-kubernetes-{series}"


def _newest_served(series: str, lack: conda.NotOffered) -> str:
    def look_up() -> str:
        served = _served()
        if fitting := [each for each in served if in_series(each, series)]:
            return fitting[-1]
        nearest = ", ".join(nearest_versions(served, series))
        raise BadInput(f"{lack}\nNor does the Go proxy serve Kubernetes {series}. The nearest are: {nearest}")

    return cache.remembered(_newest_entry(series), f"looking up Kubernetes {series}", look_up)


def _served() -> list[str]:
    return [each.removeprefix("v") for each in go.releases(build.MODULE) if each.startswith("v1.")]


def _from_folder(folder: Path) -> Programs:
    if build.is_checkout(folder):
        version = reported_kubernetes(build.describe_checkout(folder))
        return Programs(version, _all_in(build.build_checkout(folder, version)))
    paths = _all_in(folder)
    if missing := [name for name, path in paths.items() if name != "etcd" and not path.is_file()]:
        raise BadInput(
            f"{folder} is not a checkout of Kubernetes, and as a folder of binaries it lacks "
            + ", ".join(missing)
        )
    version = reported_kubernetes(_version_of(paths["kube-apiserver"], r"Kubernetes (\S+)"))
    if not paths["etcd"].exists():  # Kubernetes' own server archive has none
        try:
            paths["etcd"] = _packaged_etcd()
        except conda.NotOffered:
            raise BadInput(f"put an etcd in {folder}: conda-forge has none for this platform") from None
    return Programs(version, paths)


def _all_in(folder: Path) -> dict[str, Path]:
    return {name: folder / name for name in build.PROGRAMS}


def _version_of(program: Path, pattern: str) -> str:
    try:
        said = ask(program, "--version")
    except LastritesError as error:
        raise BadInput(f"cannot use {program}: {error}") from None
    if found := re.search(pattern, said):
        return found[1]
    raise BadInput(f"cannot use {program}: its answer to --version is {said.strip()[:200]!r}")
