"""`lastrites doctor`: what this machine has and lacks. It installs nothing and changes nothing."""

import argparse
import functools
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.version import Version

from lastrites.deploy import chart
from lastrites.environment.embedded.build import MODULE
from lastrites.environment.embedded.programs import DEFAULT_KUBERNETES, PACKAGE
from lastrites.environment.kind import tools as kind_tools
from lastrites.environment.kind.images import OLDEST_KIND
from lastrites.errors import LastritesError
from lastrites.host import cache, conda, go, leftovers
from lastrites.host.sandbox import bubblewrap
from lastrites.text import counted, printable
from lastrites.versions import in_series

_ROOM_TO_RUN = 200e6
_ROOM_FOR_A_FIRST_RUN = 5e9  # with Go's own caches
_FETCHED = "comes from conda-forge when it is first needed"


class Finding(NamedTuple):
    """`missing` is fetched or optional. Only a `problem` stands in the way of `lastrites run`."""

    state: Literal["ok", "missing", "warning", "problem"]
    topic: str
    detail: str


def main(args: list[str]) -> int:
    description = "Say what is present on this machine and what is missing. Exit 1 if a run cannot work."
    argparse.ArgumentParser("lastrites doctor", description=description).parse_args(args)
    problems = 0
    for check in (
        _system,
        _folders,
        _programs,
        _kubectl,
        _helm,
        _crane,
        _bubblewrap,
        _kind,
        _damage,
        _leftovers,
    ):
        for state, topic, detail in check():
            print(printable(f"{state:<9}{topic:<19}{' '.join(detail.split())}"), flush=True)
            problems += state == "problem"
    print(f"\n{counted(problems, 'problem')} to put right." if problems else "\nReady for `lastrites run`.")
    return int(problems > 0)


def _system() -> Iterator[Finding]:
    yield Finding("ok", "lastrites", f"{version('lastrites')} on Python {platform.python_version()}")
    system = f"{platform.system()} {platform.machine()}"
    if sys.platform == "linux" and platform.machine() == "x86_64":
        yield Finding("ok", "system", system)
    else:
        yield Finding("warning", "system", f"{system}: lastrites has been run only on Linux on x86-64")


def _folders() -> Iterator[Finding]:
    wanted = _ROOM_TO_RUN if _cached("go/") else _ROOM_FOR_A_FIRST_RUN
    yield _folder("cache", cache.home(), "LASTRITES_CACHE", wanted, f", {cache.size() / 1e9:.1f} GB used")
    yield _folder("temporary folder", Path(tempfile.gettempdir()), "TMPDIR", _ROOM_TO_RUN)


def _folder(topic: str, folder: Path, variable: str, wanted: float, used: str = "") -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        return Finding("problem", topic, f"cannot write to {folder}: {variable} moves it")
    if topic == "cache" and os.statvfs(nearest).f_flag & getattr(os, "ST_NOEXEC", 0):
        return Finding("problem", topic, f"no program can be run from {folder}: {variable} moves it")
    free = shutil.disk_usage(nearest).free
    detail = f"{folder}{used}, {free / 1e9:.1f} GB free"
    if free >= wanted:
        return Finding("ok", topic, detail)
    advice = f"{detail} of the {wanted / 1e9:g} GB wanted: make room, or move it with {variable}"
    return Finding("problem" if free < _ROOM_TO_RUN else "warning", topic, advice)


def _programs() -> Iterator[Finding]:
    """What the default run needs. For whatever is not here yet, its source must answer."""
    with tempfile.TemporaryDirectory() as index:
        try:
            yield from _sources(functools.cache(lambda package: conda.versions(package, Path(index))))
        except LastritesError as error:
            yield Finding("problem", "downloads", f"a first run cannot fetch what it needs: {error}")


def _sources(offered: Callable[[str], list[str]]) -> Iterator[Finding]:
    def within_reach(package: str, series: str = "") -> bool:
        def any_fits(versions: list[str]) -> bool:
            return any(not series or in_series(each, series) for each in versions)

        return any_fits(_cached(f"conda/{package}-")) or any_fits(offered(package))

    built = [name.rpartition("-")[0] for name in _cached("go/kubernetes-v")]
    is_built = any(in_series(each, DEFAULT_KUBERNETES) for each in built)
    is_packaged = not is_built and within_reach("etcd") and within_reach(PACKAGE, DEFAULT_KUBERNETES)
    if is_packaged:
        yield from (_program("etcd", "etcd"), _program("Kubernetes", PACKAGE))
    elif not is_built:
        how = "conda-forge has none for this platform, so it is built once, in about 11 CPU minutes"
        yield Finding("missing", "Kubernetes", how)
    if built:
        yield Finding("ok", "Kubernetes", f"{', '.join(built)} built with etcd, in the cache")

    subjects = [name for name in _cached("go/") if _has_program(cache.home() / "go" / name)]
    subjects = [name for name in subjects if not name.startswith(("kubernetes-v", "kind-v"))]
    compiler = _program("Go", go.PACKAGE, go.installed(), go.MINIMUM)
    if not subjects or not (is_built or is_packaged):
        if compiler.state == "ok":
            _ask_go_proxy()
        elif not any(Version(each) >= Version(go.MINIMUM) for each in offered(go.PACKAGE)):
            lack = f"conda-forge has none for this platform: put Go {go.MINIMUM} or newer on PATH"
            compiler = Finding("problem", "Go", lack)
    yield compiler
    if subjects:
        yield Finding("ok", "subjects", ", ".join(subjects))
    else:
        yield Finding("missing", "subjects", "each is built when it is first needed, in a few minutes")


def _ask_go_proxy() -> None:
    own = go.installed()
    if own and own[1] >= Version(go.MINIMUM):  # any other Go would have to be taken from the cache
        go.releases(MODULE)


def _has_program(folder: Path) -> bool:
    return any(each.is_file() and os.access(each, os.X_OK) for each in folder.iterdir())


def _bubblewrap() -> Iterator[Finding]:
    if sys.platform != "linux":
        yield Finding("missing", "bubblewrap", "only Linux has it, so `check` needs --no-sandbox")
        return
    own = os.environ.get(bubblewrap.VARIABLE)
    if own or _cached("conda/newest-bubblewrap-"):  # so that trying it fetches nothing
        obstacle = bubblewrap.obstacle()
    else:
        obstacle = "AppArmor restricts user namespaces" if bubblewrap.is_restricted() else None
    if obstacle:
        advice = f"`check` has no sandbox ({obstacle}). To get one, {bubblewrap.remedy()}"
        yield Finding("warning", "bubblewrap", advice)
    else:
        yield Finding("ok", "bubblewrap", own) if own else _program("bubblewrap", "bubblewrap")


def _kubectl() -> Iterator[Finding]:
    own = shutil.which("kubectl")
    yield Finding("ok", "kubectl", own) if own else _program("kubectl", "kubernetes-client")


def _helm() -> Iterator[Finding]:
    own = shutil.which("helm")
    yield Finding("ok", "Helm", own) if own else _program("Helm", chart.PACKAGE)


def _crane() -> Iterator[Finding]:
    yield _program("crane", "crane")


def _kind() -> Iterator[Finding]:
    yield _program("kind", kind_tools.PACKAGE, kind_tools.installed_kind(), OLDEST_KIND)
    try:
        yield Finding("ok", "container engine", str(kind_tools.find_engine()))
    except kind_tools.NoEngine as error:
        yield Finding("missing", "container engine", f"only --backend kind needs one: {error.reason}")


def _damage() -> Iterator[Finding]:
    for folder in cache.entries():
        if not cache.is_whole(folder):
            yield Finding("warning", "damaged", f"{folder}: a run that needs it will replace it")
        elif not cache.is_whole(folder, reading=True):
            yield Finding("problem", "damaged", f"{folder}: delete it, or run `lastrites clean`")


def _leftovers() -> Iterator[Finding]:
    if folders := leftovers.abandoned_workspaces():
        running = len(leftovers.processes_of(folders))
        left = f"{counted(len(folders), 'folder')} and {counted(running, 'running program')}"
        yield Finding("warning", "killed runs", f"left {left}: run `lastrites clean --keep-cache`")


def _program(name: str, package: str, own: tuple[Path, Version] | None = None, minimum: str = "0") -> Finding:
    if own and own[1] >= Version(minimum):
        return Finding("ok", name, f"{own[1]} at {own[0]}")
    aside = f" ({own[0]} is {own[1]}, and {minimum} is needed)" if own else ""
    if versions := _cached(f"conda/{package}-"):
        return Finding("ok", name, f"{', '.join(versions)} in the cache{aside}")
    return Finding("missing", name, _FETCHED + aside)


def _cached(prefix: str) -> list[str]:
    """The rest of the name of each entry that starts so."""
    names = (str(each.relative_to(cache.home())) for each in cache.entries())
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
