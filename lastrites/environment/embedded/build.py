"""Builds etcd and Kubernetes' control plane, from a release's Go module or from a checkout."""

import hashlib
import json
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from lastrites.errors import BadInput, LastritesError
from lastrites.host import background, cache, go
from lastrites.host.commands import ask

MODULE = "k8s.io/kubernetes"
MAIN = Path(__file__).with_name("main.go")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


def release_entry(version: str) -> str:
    return f"go/kubernetes-v{version}-{hashlib.sha256(MAIN.read_bytes()).hexdigest()[:8]}"


def build_release(version: str) -> Path:
    """The folder of its programs."""
    what = f"Kubernetes {version}"

    def build(draft: Path) -> None:
        with tempfile.TemporaryDirectory(dir=draft) as module:
            write_release_module(Path(module), version)
            _compile(what, version, Path(module), draft)

    background.slow_work()
    return cache.cached(release_entry(version), f"building {what}, once", build)


def write_release_module(folder: Path, version: str) -> None:
    # A published module leaves out its staging folders. Each is a module of its own, v0.X.Y for v1.X.Y.
    staged = go.replacements(go.download(MODULE, f"v{version}"))
    published = {name: f"{name} v0{version.removeprefix('1')}" for name in staged}
    _write_module(folder, f"v{version}", published)


def is_checkout(folder: Path) -> bool:
    return (folder / "go.mod").is_file() and (folder / "cmd" / "kube-apiserver").is_dir()


def build_checkout(source: Path, version: str) -> Path:
    """The folder of its programs. Nothing is written to the checkout."""

    def build(folder: Path) -> None:
        folders = go.replacements(source) | {MODULE: source}
        replace = {name: json.dumps(str(path), ensure_ascii=False) for name, path in folders.items()}
        # With its real version here, Go would compile all of it again after each commit.
        _write_module(folder, "v0.0.0", replace)
        _compile(f"Kubernetes from {source}", version, folder, folder)

    return go.rebuilt("Kubernetes", source, build)


def describe_checkout(source: Path) -> str:
    """Its version by its tags, as Kubernetes' own build finds it. A copy with no tags has only a series."""
    if (source / ".git").exists():  # or git would describe a repository around it
        with suppress(LastritesError):
            return ask("git", "-C", str(source), "describe", "--tags", "--match=v1.*", "--dirty")
    names = " ".join(each.name for each in source.glob("CHANGELOG/*"))
    if series := re.findall(r"CHANGELOG-(1\.\d+)\.md", names):
        return f"v{max(series, key=Version)}.0+untagged"
    raise BadInput(f"cannot tell which Kubernetes {source} is: it has no tag like v1.34.3, and no CHANGELOG")


def _write_module(folder: Path, version: str, replace: dict[str, str]) -> None:
    shutil.copyfile(MAIN, folder / MAIN.name)
    go.write_module(folder, MODULE, version, replace)


def _compile(what: str, version: str, module: Path, folder: Path) -> None:
    number = Version(version)
    stamps = {"gitVersion": f"v{version}", "gitMajor": number.major, "gitMinor": number.minor}
    variables = {f"k8s.io/component-base/version.{name}": str(value) for name, value in stamps.items()}
    program, *aliases = (folder / name for name in PROGRAMS)
    go.build(what, ".", module, program, variables=variables)
    for alias in aliases:
        alias.unlink(missing_ok=True)
        alias.symlink_to(program.name)
