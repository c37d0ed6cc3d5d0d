"""Go modules and builds, with the user's Go if it is new enough and conda-forge's if not."""

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lastrites.errors import BadInput, BuildFailed, LastritesError
from lastrites.host import background, cache, conda
from lastrites.host.process import Process
from lastrites.host.workspace import Workspace
from lastrites.versions import nearest_versions

MINIMUM = "1.26.0"
PACKAGE = "go-nocgo"
# Leaving out inlining (-l) and debug data shortens a build by more than it slows a test.
BUILD_FLAGS = ("-trimpath", "-buildvcs=false", "-gcflags=all=-l -dwarf=false", "-ldflags=-s -w")
# The compiler spends a quarter of its time collecting garbage. The limit keeps the linker's memory in bounds.
_LAZY_COLLECTOR = {"GOGC": "400", "GOMEMLIMIT": "2GiB"}
_NICENESS = 10
_NEEDS_NEWER_GO = re.compile(r"requires go (?:>|\\u003e)= (\d+\.\d+(\.\d+)?)")  # -json escapes the sign
_MACHINE_TROUBLE = re.compile(
    r".*(no space left on device|disk quota exceeded|dial tcp|proxyconnect|signal: killed).*", re.IGNORECASE
)


def installed() -> tuple[Path, Version] | None:
    """The Go on PATH and its version, if there is one that works."""
    found = shutil.which("go")
    if not found:
        return None
    try:
        answer = subprocess.run([found, "version"], capture_output=True, text=True, cwd="/", check=False)
    except OSError:
        return None
    number = re.search(r"go(\d+\.\d+(\.\d+)?)", answer.stdout)
    return (Path(found).absolute(), Version(number[1])) if number else None


@functools.cache
def toolchain(minimum: str = MINIMUM) -> Path:
    own = installed()
    if own and own[1] >= Version(minimum):
        return own[0]
    version = conda.resolve(PACKAGE)
    if Version(version) < Version(minimum):
        version = conda.versions(PACKAGE)[-1]  # the cached answer may be old
    if Version(version) < Version(minimum):
        raise BuildFailed(f"Go {minimum} is needed, and conda-forge has only {version}: put one on PATH")
    return conda.install_exactly(PACKAGE, version).program("go")


def run(
    *args: str, cwd: Path, failure: type[LastritesError] = LastritesError, doing: str, workspace: bool = False
) -> str:
    """Run a go command and return all that it printed. With `workspace`, a go.work counts."""
    output, code = _attempt(toolchain(), args, cwd, workspace)
    if code and (needed := _NEEDS_NEWER_GO.search(output)):
        output, code = _attempt(toolchain(needed[1]), args, cwd, workspace)
    if code and (trouble := _MACHINE_TROUBLE.search(output)):
        # That says nothing about the code, so it must not pass for a commit that does not build.
        raise LastritesError(f"{doing} failed: {trouble[0].strip()}")
    if code:
        lines = [line for line in output.splitlines() if not line.startswith("go: downloading")]
        raise failure("\n".join([f"{doing} failed. `go {args[0]}` ended with:", *lines[-20:]]))
    return output


def _attempt(go: Path, args: tuple[str, ...], cwd: Path, workspace: bool) -> tuple[str, int]:
    # An ambient GOROOT may belong to another Go, and an ambient target to another machine.
    env = {name: value for name, value in os.environ.items() if name not in ("GOROOT", "GOOS", "GOARCH")}
    env = _LAZY_COLLECTOR | env | {"CGO_ENABLED": "0"} | ({} if workspace else {"GOWORK": "off"})
    lines: list[str] = []
    with closing(Workspace()) as scratch:  # a killed Go would leave its own, which is large
        env.setdefault("GOTMPDIR", str(scratch.path))
        process = Process("go", [go, *args], cwd=cwd, env=env, on_line=lines.append)
        try:
            if background.is_here():
                with suppress(OSError):  # it has ended, or is nicer already
                    os.setpriority(os.PRIO_PGRP, process.pid, _NICENESS)
            code = process.wait()
        finally:
            process.kill()
    if code < 0:
        raise LastritesError(f"`go {args[0]}` was killed by signal {-code}")
    return "\n".join(lines), code


def releases(module: str) -> list[str]:
    """The module's versions that the Go proxy serves, oldest first."""
    listing = run("list", "-m", "-versions", module, cwd=Path("/"), doing=f"listing the releases of {module}")
    found = []
    for word in listing.split():
        try:
            found.append((Version(word), word))
        except InvalidVersion:
            continue
    return [word for _, word in sorted(found)]


def download(module: str, version: str) -> Path:
    """The folder that holds a release's source."""
    served = releases(module)
    if version not in served:
        nearest = nearest_versions(served, version)
        raise BadInput(f"{module} has no release {version}. The nearest are: {', '.join(nearest) or 'none'}")
    doing = f"downloading {module} {version}"
    answer = run("mod", "download", "-json", f"{module}@{version}", cwd=Path("/"), doing=doing)
    return Path(json.loads(answer[answer.index("{") :])["Dir"])


def replacements(source: Path) -> dict[str, Path]:
    """The modules that a source folder's go.mod replaces with folders."""
    answer = run("mod", "edit", "-json", cwd=source, failure=BuildFailed, doing=f"reading {source}/go.mod")
    return {
        each["Old"]["Path"]: (source / each["New"]["Path"]).resolve()
        for each in json.loads(answer[answer.index("{") :]).get("Replace") or []
        if "Version" not in each["New"]
    }


def write_module(folder: Path, require: str, version: str, replace: dict[str, str] | None = None) -> None:
    """A main module whose only job is to pin one dependency."""
    lines = ["module lastrites/build", "go 1.22", f"require {require} {version}"]
    lines += [f"replace {old} => {new}" for old, new in (replace or {}).items()]
    (folder / "go.mod").write_text("\n".join(lines) + "\n")
    (folder / "go.sum").unlink(missing_ok=True)


def build(
    what: str,
    package: str,
    module: Path,
    output: Path,
    *,
    resolve: bool = True,
    variables: Mapping[str, str] | None = None,
) -> None:
    """Compile. `resolve` lets Go complete a go.mod of ours. A user's folder is built with its go.work."""
    background.slow_work()
    stamps = "".join(f" -X {name}={value}" for name, value in (variables or {}).items())
    flags = [flag + stamps if flag.startswith("-ldflags") else flag for flag in BUILD_FLAGS]
    args = ["build", *(["-mod=mod"] if resolve else []), *flags, "-o", str(output), package]
    run(*args, cwd=module, failure=BuildFailed, doing=f"building {what}", workspace=not resolve)


def rebuilt(name: str, source: Path, compile_into: Callable[[Path], None]) -> Path:
    """A lasting folder for a build from source. Go runs each time, as it knows best what is stale."""
    entry = f"source/{name}-{hashlib.sha256(bytes(source)).hexdigest()[:12]}"
    return cache.refreshed(entry, f"building {name} from {source}", compile_into)
