"""Gets upstream's Cluster API manager, with the CRDs and webhooks of the same version."""

from pathlib import Path

from fakes.providers import provider_crds
from lastrites import Build, Choice, GoModule, Program
from lastrites.errors import BadInput
from lastrites.kube.kinds import Json
from lastrites.kube.manifests import load_manifests
from subjects.cluster_api.contract import MACHINES_CRD, Contract

NAME = "cluster-api"
# From v1.14 the manager and its manifests are in a subfolder.
MODULE = GoModule(
    "sigs.k8s.io/cluster-api", "v1.14.2", lambda source: "core" if (source / "core/main.go").exists() else "."
)

# With the limit on, which is upstream's default, a Machine's life takes about 8 s instead of 1 s.
_RATE_LIMIT_GATE = "ReconcilerRateLimiting"
_ARGUMENTS = (
    "--kubeconfig={kubeconfig}",
    "--webhook-port={port}",
    "--webhook-cert-dir={certificates}",
    "--health-addr=0",
    "--diagnostics-address=0",
    "--kube-api-qps=1000",
    "--kube-api-burst=2000",
)
_WATCHED_WHEN_READY = {"clusters", "machines", "machinesets", "machinedeployments"}


def obtain(choice: Choice) -> Build:
    if choice.source == "installed":
        return Build(manifests=provider_crds("v1beta1", "v1beta2"), expects=[MACHINES_CRD])
    shipped = MODULE.read(NAME, choice, _read_manifests)
    contract = Contract.of(next(crd for crd in shipped["crds"] if crd["metadata"]["name"] == MACHINES_CRD))
    webhooks = [each | {"metadata": {"name": f"lastrites-{NAME}"}} for each in shipped["webhooks"]]
    manager = Program(NAME, [str(MODULE.program(NAME, choice)), *_ARGUMENTS], ready=_WATCHED_WHEN_READY)
    manifests = [*shipped["crds"], *provider_crds(contract.version), *webhooks]
    return Build([manager], manifests, tuple(shipped["flags"]))


def _read_manifests(source: Path) -> Json:
    config = source / MODULE.main_in(source) / "config"
    if not (config / "webhook" / "manifests.yaml").exists():
        raise BadInput(
            f"{source} is not a Cluster API source folder: it has no config/webhook/manifests.yaml"
        )
    crds = load_manifests(*sorted((config / "crd" / "bases").glob("*.yaml")))
    for crd in crds:
        # Serving one version only, the API server never needs the conversion webhook.
        crd["spec"]["versions"] = [each for each in crd["spec"]["versions"] if each["storage"]]
    gated = any(_RATE_LIMIT_GATE in each.read_text() for each in (source / "feature").glob("*.go"))
    return {
        "crds": crds,
        "webhooks": load_manifests(config / "webhook" / "manifests.yaml"),
        "flags": [f"--feature-gates={_RATE_LIMIT_GATE}=false"] if gated else [],
    }
