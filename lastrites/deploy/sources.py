"""A subject's files: its install manifests, its CRDs and its sample."""

import shutil
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.host import conda
from lastrites.kube.kinds import CRD, NAMESPACE
from lastrites.kube.manifests import Manifest, read_manifests

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def read_install(path: Path) -> list[Manifest]:
    """A file, a folder or a kustomization."""
    folder = path.parent if path.name in _KUSTOMIZATIONS else path
    if any((folder / each).is_file() for each in _KUSTOMIZATIONS):
        found = _kustomized(folder)
    else:
        found = [each for file in yaml_files(path) for each in read_manifests(file)]
    for each in found:
        if not each["metadata"].get("name") and not each["metadata"].get("generateName"):
            raise BadInput(f"{each.origin}: the {each['kind']} has no metadata.name")
    return [as_new(each, keeping=["namespace"]) for each in found]


def read_crds(path: Path) -> list[Manifest]:
    found = [each for file in yaml_files(path) for each in read_manifests(file)]
    for each in found:
        if each["kind"] != CRD.name:
            raise BadInput(f"{each.origin}: crds= takes only CustomResourceDefinitions, not a {each['kind']}")
        if not each["metadata"].get("name"):
            raise BadInput(f"{each.origin}: the {CRD.name} has no metadata.name")
    if not found:
        raise BadInput(f"{path} holds no CustomResourceDefinition")
    return list(map(as_new, found))


def read_samples(path: Path, kind: str | None = None, preferred: Collection[str] = ()) -> list[Manifest]:
    """The file's objects with the sample last: the last of `kind`, of a `preferred` kind, or of any."""
    # Everything goes into the scenario's own namespace.
    objects = [
        as_new(each) for each in read_manifests(path) if each["kind"] not in (NAMESPACE.name, CRD.name)
    ]
    if not objects:
        raise BadInput(f"{path} holds no object to use as the sample")
    candidates = [each for each in objects if each["kind"] in preferred] or objects
    if kind and not (candidates := [each for each in objects if each["kind"].lower() == kind.lower()]):
        kinds = ", ".join(dict.fromkeys(each["kind"] for each in objects))
        raise BadInput(f"{path} has no object of the kind {kind}. Choose one of: {kinds}")
    return [*(each for each in objects if each is not candidates[-1]), candidates[-1]]


def as_new(manifest: Manifest, keeping: Collection[str] = ()) -> Manifest:
    """Without what the server adds, so that the output of `kubectl get -o yaml` can be used."""
    kept = ("name", "generateName", "labels", "annotations", "finalizers", *keeping)
    metadata = {key: value for key, value in manifest["metadata"].items() if key in kept and value}
    content = {key: value for key, value in manifest.items() if key != "status"}
    return Manifest(content | {"metadata": metadata}, manifest.origin)


def yaml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        each
        for each in path.iterdir()
        if each.suffix in (".yaml", ".yml", ".json") and not each.name.startswith((".", "kustomiz"))
    )


def _kustomized(folder: Path) -> list[Manifest]:
    kubectl = shutil.which("kubectl") or conda.install("kubernetes-client").program("kubectl")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "all.yaml")
        done = subprocess.run(
            [kubectl, "kustomize", folder, "-o", output], capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise BadInput(f"kustomize cannot build {folder}: {done.stderr.strip()}")
        return [Manifest(each, str(folder)) for each in read_manifests(output)]
