"""A Helm chart, rendered by Helm itself."""

import re
import shutil
import subprocess
from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lastrites import timeouts
from lastrites.deploy import sources
from lastrites.deploy.description.schema import Description
from lastrites.environment.embedded.programs import DEFAULT_KUBERNETES
from lastrites.errors import BadInput, LastritesError
from lastrites.history.redaction import Redactor
from lastrites.host import conda
from lastrites.kube import kinds
from lastrites.kube.api import Api
from lastrites.kube.discovery import Discovery
from lastrites.kube.documents import documents
from lastrites.kube.kinds import CRD, Json, Kind, dig
from lastrites.kube.manifests import Manifest, parse_manifests

PACKAGE = "kubernetes-helm"

_SECONDS = 300  # it may download the chart
_HOOK, _POLICY = "helm.sh/hook", "helm.sh/resource-policy"
_CERT_MANAGER = [Kind("cert-manager.io/v1", each, "") for each in ("Certificate", "Issuer")]  # we play it
_IN_ANY_CLUSTER = (
    *(kinds.CONFIG_MAP, kinds.SECRET, kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.CLUSTER_ROLE),
    *(kinds.DEPLOYMENT, kinds.API_SERVICE, CRD, *kinds.WEBHOOK_CONFIGURATIONS),
)
_REMEDIES = {
    "missing in charts/": "Run `helm dependency build` on it first.",
    "requires kubeVersion": "Choose a version with --kubernetes.",
    "repo .* not found": "It is no folder or file here, and no repository that `helm repo add` has added.",
    r"execution error|nil pointer|schema|\.Values": "Give what it lacks with --values or --set.",
}


@dataclass(frozen=True)
class Capabilities:
    """What a chart may ask about its cluster."""

    version: str
    kinds: Sequence[Kind] = _IN_ANY_CLUSTER

    @classmethod
    def of(cls, api: Api, apart_from: Collection[str]) -> "Capabilities":
        """Without these API groups, which an earlier check may have installed."""
        served = [each for each in Discovery(api).served_kinds if each.group not in apart_from]
        return cls(api.request("GET", "/version")["gitVersion"], served)

    def as_options(self) -> list[str]:
        every = (*self.kinds, *_CERT_MANAGER)
        names = {name for it in every for name in (it.api_version, f"{it.api_version}/{it.name}")}
        return [f"--kube-version={self.version}", *(f"--api-versions={each}" for each in sorted(names))]


@dataclass(frozen=True)
class Rendering:
    manifests: Sequence[Json] = ()
    hooks: Sequence[Json] = ()


@dataclass(frozen=True)
class Chart:
    said: Description
    folder: Path  # where the chart's own path starts

    def name(self) -> str:
        shown = documents(self._helm("show", "chart", *self._reference()), self.said.chart)
        return str(dig(shown[0][1], "name")) if shown else ""

    def render(self, cluster: Capabilities, *, is_upgrade: bool = False) -> Rendering:
        said, release = self.said, self.said.name.lower().replace("_", "-")
        options = [f"--namespace={self._namespace}", "--include-crds", *["--is-upgrade"] * is_upgrade]
        options += [f"--values={self._located('--values', each, said.folder)}" for each in said.values]
        options += [f"--set={each}" for each in said.set]
        text = self._helm("template", release, *self._reference(), *options, *cluster.as_options())
        objects = sources.in_namespace(sources.installable(list(self._objects(text))), self._namespace)
        events = [str(dig(each, "metadata", "annotations", _HOOK) or "") for each in objects]
        return Rendering(
            [each for each, at in zip(objects, events, strict=True) if not at],
            [each for each, at in zip(objects, events, strict=True) if re.search("(pre|post)-", at)],
        )

    def preview(self) -> Rendering:
        """Before there is a cluster: enough to refuse a mistake, and to fetch its images."""
        try:
            return self.render(Capabilities(DEFAULT_KUBERNETES))
        except BadInput as error:
            if not (wanted := re.search(r"requires kubeVersion: \D*(1\.\d+(\.\d+)?)", str(error))):
                raise
            return self.render(Capabilities(wanted[1]))  # whether the cluster fits is seen later

    @property
    def _namespace(self) -> str:
        return self.said.namespace or "default"

    def _reference(self) -> list[str]:
        chart = self._located("--chart", self.said.chart, self.folder).removesuffix(f"/{sources.CHART_FILE}")
        if Path(chart).is_dir() and not Path(chart, sources.CHART_FILE).is_file():
            raise BadInput(f"--chart {self.said.chart} has no {sources.CHART_FILE}, so it is no Helm chart")
        return [chart, *([f"--version={self.said.chart_version}"] if self.said.chart_version else [])]

    def _located(self, option: str, name: str, folder: Path) -> str:
        if (folder / name).exists():
            return str(folder / name)
        if "://" in name or (option == "--chart" and re.fullmatch(r"\w[\w.-]*/[\w-]+", name)):
            return name
        raise BadInput(f"{option} {name}: there is no such file or folder")

    def _objects(self, text: str) -> Iterator[Manifest]:
        """Each with its template for an origin, which Helm names in a comment."""
        named = [
            (at, line[10:]) for at, line in enumerate(text.split("\n"), 1) if line.startswith("# Source: ")
        ]
        source = f"what Helm makes of {self.said.chart}"
        for each in parse_manifests(text, source, last_key_counts=True):
            line = int(each.origin.removeprefix(f"{source}:").partition(",")[0])
            file = named[bisect(named, (line, "")) - 1][1] if named else source
            metadata = each["metadata"]
            if each["kind"] == CRD.name and "/templates/" not in file:  # Helm never deletes those in crds/
                metadata["annotations"] = (metadata.get("annotations") or {}) | {_POLICY: "keep"}
            if metadata.get("generateName"):
                metadata["name"] = metadata.get("name") or f"{metadata['generateName']}0"
            yield Manifest(each, file)

    def _helm(self, *args: str) -> str:
        redact = Redactor().text
        try:
            done = _run_helm(*args)
        except subprocess.TimeoutExpired:  # whose own message has the command, and so any password in it
            raise LastritesError(f"Helm did not finish with {redact(self.said.chart)} in time") from None
        if not done.returncode:
            return done.stdout
        said = re.sub(r"(?m)^(Error: |Use --debug.*)", "", done.stderr).strip()
        remedy = next((each for sign, each in _REMEDIES.items() if re.search(sign, said)), "")
        raise BadInput(redact(f"Helm cannot render the chart {self.said.chart}: {said}\n{remedy}".strip()))


@cache  # so that a certificate or a password that the chart makes up stays the same
def _run_helm(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [program(), *args],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeouts.scaled(_SECONDS),
        check=False,
    )


def program() -> Path:
    if own := shutil.which("helm"):
        return Path(own)
    try:
        return conda.install(PACKAGE).program("helm")
    except LastritesError as error:
        raise LastritesError(f"there is no helm on PATH, and {error}") from None
