"""Builds upstream's cloud-controller-manager around our provider shim."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

from lastrites import Build, Choice, Program, bundle
from lastrites.errors import BadInput
from lastrites.host import cache, go

NAME = "cloud-provider"
MODULE = "k8s.io/cloud-provider"
DEFAULT = "v0.36.3"

SHIM = sorted((bundle.ROOT / "fakes" / "cloud" / "provider").glob("*.go"))
_ARGUMENTS = (
    "--kubeconfig={kubeconfig}",
    "--cloud-provider=lastrites",
    "--controllers=service",
    "--leader-elect=false",
    "--secure-port=0",
    "--webhook-secure-port=0",
    "--kube-api-qps=1000",
    "--kube-api-burst=2000",
    "-v=2",
)


def obtain(choice: Choice) -> Build:
    if choice.source == "installed":
        return Build()
    if choice.source == "folder" and choice.path:
        manager = _build_folder(choice.path)
    else:
        manager = choice.path or _build_release(choice.version or DEFAULT)
    return Build([Program(NAME, [str(manager), *_ARGUMENTS], ready={"services", "nodes"})])


def _build_release(version: str) -> Path:
    what = f"cloud-provider {version}"

    def build(draft: Path) -> None:
        go.download(MODULE, version)
        with tempfile.TemporaryDirectory(dir=draft) as module:
            _build(what, Path(module), version, {}, draft / "manager")

    shim = hashlib.sha256(b"".join(each.read_bytes() for each in SHIM)).hexdigest()[:8]
    return cache.cached(f"go/cloud-provider-{version}-{shim}", f"building {what}, once", build) / "manager"


def _build_folder(source: Path) -> Path:
    if not (source / "go.mod").exists() or not (source / "controllers" / "service").is_dir():
        raise BadInput(
            f"{source} is not a source folder of {MODULE}. "
            f"In a checkout of Kubernetes, that is staging/src/{MODULE}"
        )

    def build(folder: Path) -> None:
        # Go obeys only the main module's replacements, and in Kubernetes' own tree the siblings need them.
        folders = go.replacements(source) | {MODULE: source}
        replace = {name: json.dumps(str(path), ensure_ascii=False) for name, path in folders.items()}
        _build(f"cloud-provider from {source}", folder, "v0.0.0", replace, folder / "manager")

    return go.rebuilt("cloud-provider", source, build) / "manager"


def _build(what: str, module: Path, version: str, replace: dict[str, str], output: Path) -> None:
    write_shim(module, version, replace)
    go.build(what, ".", module, output)


def write_shim(module: Path, version: str, replace: dict[str, str] | None = None) -> None:
    """Make the folder a Go module: our provider, against that version of the library."""
    for file in SHIM:
        shutil.copyfile(file, module / file.name)
    go.write_module(module, MODULE, version, replace)
