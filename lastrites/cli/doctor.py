"""`lastrites doctor`: what this machine has and lacks. It downloads nothing and changes nothing."""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.version import Version

from lastrites.backends import kind_tools
from lastrites.host import cache, go, leftovers
from lastrites.text import counted, printable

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
    for check in (_system, _folders, _control_plane, _go, _builds, _kubectl, _kind, _damage, _leftovers):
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
        yield Finding("warning", "system", f"{system}: only Linux on x86-64 has been tested")


def _folders() -> Iterator[Finding]:
    wanted = _ROOM_TO_RUN if _cached("go/") else _ROOM_FOR_A_FIRST_RUN
    yield _folder("cache", cache.home(), "LASTRITES_CACHE", wanted, f", {cache.size() / 1e9:.1f} GB used")
    yield _folder("temporary folder", Path(tempfile.gettempdir()), "TMPDIR", _ROOM_TO_RUN)


def _folder(topic: str, folder: Path, variable: str, wanted: float, used: str = "") -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        return Finding("problem", topic, f"cannot write to {folder}: {variable} moves it")
    free = shutil.disk_usage(nearest).free
    detail = f"{folder}{used}, {free / 1e9:.1f} GB free"
    if free >= wanted:
        return Finding("ok", topic, detail)
    advice = f"{detail} of the {wanted / 1e9:g} GB wanted: make room, or move it with {variable}"
    return Finding("problem" if free < _ROOM_TO_RUN else "warning", topic, advice)


def _control_plane() -> Iterator[Finding]:
    for name, package in (("etcd", "etcd"), ("Kubernetes", "kubernetes-server")):
        yield _program(name, package)


def _go() -> Iterator[Finding]:
    yield _program("Go", go.PACKAGE, go.installed(), go.MINIMUM)


def _builds() -> Iterator[Finding]:
    if built := [name for name in _cached("go/") if (cache.home() / "go" / name / "manager").exists()]:
        yield Finding("ok", "subjects", ", ".join(built))
    else:
        yield Finding("missing", "subjects", "each is built when it is first needed, in a few minutes")


def _kubectl() -> Iterator[Finding]:
    own = shutil.which("kubectl")
    yield Finding("ok", "kubectl", own) if own else _program("kubectl", "kubernetes-client")


def _kind() -> Iterator[Finding]:
    yield _program("kind", "kubernetes-kind", kind_tools.installed_kind(), kind_tools.MINIMUM)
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
