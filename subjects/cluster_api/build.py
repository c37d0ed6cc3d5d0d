"""Gets upstream's Cluster API manager, with the CRDs and webhooks of the same version."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.host import cache, go
from lastrites.kube.kinds import Json
from lastrites.kube.manifests import load_manifests
from lastrites.subject import Build, Choice

MODULE = "sigs.k8s.io/cluster-api"
DEFAULT = "v1.14.2"

# With the limit on, which is upstream's default, a Machine's life takes about 8 s instead of 1 s.
_RATE_LIMIT_GATE = "ReconcilerRateLimiting"


@dataclass(frozen=True)
class Manifests:
    crds: list[Json]
    webhooks: list[Json]
    flags: list[str]


def obtain(choice: Choice) -> Build:
    if choice.source == "installed":
        return Build()
    if choice.source == "folder":
        assert choice.path
        manifests, manager = _read_manifests(choice.path), _build_folder(choice.path)
    else:
        manifests = _manifests_of(choice.version or DEFAULT)
        manager = choice.path or _build_release(choice.version or DEFAULT)
    return Build((str(manager),), tuple(manifests.flags), manifests)


def _core(source: Path) -> Path:
    """From v1.14 the manager and its manifests are in a subfolder."""
    return source / "core" if (source / "core" / "main.go").exists() else source


def _read_manifests(source: Path) -> Manifests:
    config = _core(source) / "config"
    if not (config / "webhook" / "manifests.yaml").exists():
        raise BadInput(
            f"{source} is not a Cluster API source folder: it has no config/webhook/manifests.yaml"
        )
    crds = load_manifests(*sorted((config / "crd" / "bases").glob("*.yaml")))
    for crd in crds:
        # Serving one version only, the API server never needs the conversion webhook.
        crd["spec"]["versions"] = [each for each in crd["spec"]["versions"] if each["storage"]]
    gated = any(_RATE_LIMIT_GATE in each.read_text() for each in (source / "feature").glob("*.go"))
    flags = [f"--feature-gates={_RATE_LIMIT_GATE}=false"] if gated else []
    return Manifests(crds, load_manifests(config / "webhook" / "manifests.yaml"), flags)


def _manifests_of(version: str) -> Manifests:
    def extract(draft: Path) -> None:
        manifests = _read_manifests(go.download(MODULE, version))
        (draft / "manifests.json").write_text(json.dumps(vars(manifests)))

    folder = cache.cached(f"go/cluster-api-manifests-{version}", f"fetching Cluster API {version}", extract)
    return Manifests(**json.loads((folder / "manifests.json").read_text()))


def _build_release(version: str) -> Path:
    what = f"Cluster API {version}"

    def build(draft: Path) -> None:
        source = go.download(MODULE, version)
        # Upstream points at sibling modules by folder, and a published module leaves those folders out.
        published = {name: f"{name} {version}" for name in go.replacements(source) if name.startswith(MODULE)}
        package = f"{MODULE}/{_core(source).relative_to(source)}".removesuffix("/.")
        with tempfile.TemporaryDirectory(dir=draft) as module:
            go.write_module(Path(module), MODULE, version, published)
            go.build(what, package, Path(module), draft / "manager")

    return cache.cached(f"go/cluster-api-{version}", f"building {what}, once", build) / "manager"


def _build_folder(source: Path) -> Path:
    def build(folder: Path) -> None:
        package = f"./{_core(source).relative_to(source)}"
        go.build(f"Cluster API from {source}", package, source, folder / "manager", resolve=False)

    return go.rebuilt("cluster-api", source, build) / "manager"
