"""The objects in a file, a folder or a kustomization."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lastrites.deploy.exports import as_new
from lastrites.errors import BadInput, LastritesError
from lastrites.host import progress
from lastrites.host.commands import ask
from lastrites.kube import kubectl
from lastrites.kube.kinds import CRD, Json, dig
from lastrites.kube.manifests import Manifest, parse_manifests, read_manifests
from lastrites.text import printable

CHART_FILE = "Chart.yaml"

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_KUSTOMIZE_SECONDS = 300  # it may fetch a remote base
_ORIGIN = "config.kubernetes.io/origin"
_CLUSTER_SCOPED = {
    *("Namespace", "Node", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", CRD.name, "APIService"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "FlowSchema", "CSIDriver"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "PriorityLevelConfiguration"),
    *("MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "ClusterIssuer", "DeviceClass"),
    *("PriorityClass", "StorageClass", "RuntimeClass", "IngressClass", "VolumeAttributesClass"),
}


def read_install(path: Path) -> list[Manifest]:
    if (chart := path.parent if path.name == CHART_FILE else path).joinpath(CHART_FILE).is_file():
        raise BadInput(f"{chart} is a Helm chart: give it with --chart, not with --manifests")
    if folder := kustomization_at(path):
        return installable(_kustomized(folder, folder))
    if found := [each for file in yaml_files(path) for each in read_manifests(file)]:
        return installable(found)
    raise BadInput(f"{path} holds no object to install")


def installable(found: Sequence[Manifest]) -> list[Manifest]:
    for each in found:
        if not each["metadata"].get("name") and not each["metadata"].get("generateName"):
            raise BadInput(f"{each.origin}: the {each['kind']} has no metadata.name")
    return [as_new(each, keeping=["namespace"]) for each in found]


def in_namespace(manifests: Sequence[Json], namespace: str, crds: Sequence[Json] = ()) -> list[Json]:
    """As `kubectl apply --namespace` reads them."""
    specs = [each.get("spec") for each in (*manifests, *crds) if each["kind"] == CRD.name]
    unscoped = _CLUSTER_SCOPED | {dig(it, "names", "kind") for it in specs if dig(it, "scope") == "Cluster"}

    def moved(each: Json) -> Json:
        content = each | {"metadata": {"namespace": namespace} | each["metadata"]}
        return Manifest(content, each.origin) if isinstance(each, Manifest) else content

    return [moved(each) if namespace and each["kind"] not in unscoped else each for each in manifests]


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


def kustomization_at(path: Path) -> Path | None:
    """Its folder."""
    folder = path.parent if path.name in _KUSTOMIZATIONS else path
    return folder if any((folder / each).is_file() for each in _KUSTOMIZATIONS) else None


def yaml_files(path: Path) -> Iterator[Path]:
    """Those of a folder and its subfolders, or else the file itself."""
    if not path.is_dir():
        yield path
        return
    for each in sorted(path.iterdir()):
        if each.name.startswith(".") or each.name in (*_KUSTOMIZATIONS, "kustomizeconfig.yaml"):
            continue
        if not each.is_dir():
            yield from [each] if each.suffix.lower() in (".yaml", ".yml", ".json") else []
        elif each.is_symlink() or (each / CHART_FILE).is_file() or any(map(kustomization_at, (path, each))):
            progress.say(
                printable(f"left out {each}, which is no plain folder of manifests: name it by itself")
            )
        else:
            yield from yaml_files(each)


def kustomized_by_file(folder: Path) -> dict[Path, list[Manifest]]:
    """What a kustomization makes of each of its files, in their order."""
    files: dict[Path, list[Manifest]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        overlay = Path(scratch).resolve()
        base = os.path.relpath(folder.resolve(), overlay)
        asked = {
            "resources": [base],
            "buildMetadata": ["originAnnotations"],
            "sortOptions": {"order": "fifo"},
        }
        (overlay / _KUSTOMIZATIONS[0]).write_text(json.dumps(asked))
        for each in _kustomized(overlay, folder):
            origin = each["metadata"]["annotations"].pop(_ORIGIN).splitlines()[0].partition(": ")[2]
            file = Path(os.path.normpath(folder / os.path.relpath(origin, base)))
            files.setdefault(file, []).append(Manifest(each, str(file)))
    return files


def _kustomized(folder: Path, shown_as: Path) -> list[Manifest]:
    program = kubectl.program()
    try:
        built = ask(program, "kustomize", str(folder), seconds=_KUSTOMIZE_SECONDS)
    except LastritesError as error:
        said = str(error).partition("\n")[2].strip() or error
        raise BadInput(f"kustomize cannot build {shown_as}: {said}") from None
    return [Manifest(each, str(shown_as)) for each in parse_manifests(built, f"the output of {shown_as}")]
