"""The samples in the files that a user names. Each is a list of objects: the sample, after what it needs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lastrites.deploy import sources
from lastrites.deploy.exports import as_new
from lastrites.errors import BadInput
from lastrites.kube.kinds import CRD, NAMESPACE, Json
from lastrites.kube.manifests import Manifest, read_manifests

# Beside an object of another kind, these are there for its sake.
_SUPPORTING = {NAMESPACE.name, CRD.name, "Secret", "ConfigMap", "ServiceAccount", "Role", "RoleBinding"}


@dataclass(frozen=True)
class SampleFile:
    path: Path
    objects: Sequence[Manifest]
    kind: str = ""  # the sample's, if the user chose one

    @classmethod
    def read(cls, path: Path, kind: str = "") -> "SampleFile":
        return cls(path, read_manifests(path), kind)

    @property
    def crds(self) -> list[Manifest]:
        return [as_new(each) for each in self.objects if each["kind"] == CRD.name]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(each["kind"] for each in self._created))

    @property
    def ends_with_a_supporting_object(self) -> bool:
        return any(each["kind"] in _SUPPORTING for each in self._created[-1:])

    def namespace_of(self, sample: Json) -> Json:
        """The labels and annotations of the Namespace in which the file has it, or of its only one."""
        *_, written = (each for each in self.objects if each["kind"] == sample["kind"])
        namespaces = [each for each in self.objects if each["kind"] == NAMESPACE.name]
        name = written["metadata"].get("namespace")
        homes = [each for each in namespaces if not name or each["metadata"].get("name") == name]
        if len(homes) != 1:
            return {}
        metadata = as_new(homes[0])["metadata"]
        return {key: metadata[key] for key in ("labels", "annotations") if key in metadata}

    def has(self, kind: str) -> bool:
        return kind.lower() in map(str.lower, self.kinds)

    def sample(self, preferred: Collection[str] = ()) -> list[Manifest]:
        """The last object of its kind, of a `preferred` kind, or of any, after the others."""
        objects = self._created
        if not objects:
            raise BadInput(f"{self.path} holds no object to use as the sample")
        if self.kind and not self.has(self.kind):
            raise _no_such_kind(self.kind, self.path, [self])
        of_its_kind = [each for each in objects if each["kind"].lower() == self.kind.lower()]
        chosen = (of_its_kind or [each for each in objects if each["kind"] in preferred] or objects)[-1]
        return [*(as_new(each, keeping=["status"]) for each in objects if each is not chosen), as_new(chosen)]

    @property
    def _created(self) -> list[Manifest]:
        """Everything goes into the scenario's own namespace, and CRDs are installed with the operator."""
        return [each for each in self.objects if each["kind"] not in (NAMESPACE.name, CRD.name)]


def read_samples(paths: Sequence[Path], kinds: Sequence[str]) -> dict[str, SampleFile]:
    """By a short name for each."""
    found = {path: list(_files_at(path)) for path in paths}
    files = [each for its in found.values() for each in its]
    for path, its in found.items():
        if not its:
            raise BadInput(f"{path} has no sample. Give one with --sample")
    for kind in kinds:
        if not any(each.has(kind) for each in files):
            raise _no_such_kind(kind, ", ".join(map(str, paths)), files)
    if kinds:  # of a folder's files, the last one that ends with it, or else has it
        having = [
            (kind, sorted((each for each in its if each.has(kind)), key=partial(_ends_with, kind)))
            for kind in kinds
            for its in found.values()
        ]
        files = [SampleFile(its[-1].path, its[-1].objects, kind) for kind, its in having if its]
    return dict(zip(_names(files), files, strict=True))


def _ends_with(kind: str, file: SampleFile) -> bool:
    return file.kinds[-1].lower() == kind.lower()


def _files_at(path: Path) -> Iterator[SampleFile]:
    if folder := sources.kustomization_at(path):
        yield from _with_what_they_need(sources.kustomized_by_file(folder))
    elif path.is_dir():
        yield from (each for each in map(SampleFile.read, sources.yaml_files(path)) if each.kinds)
    else:
        yield SampleFile.read(path)


def _with_what_they_need(files: Mapping[Path, list[Manifest]]) -> Iterator[SampleFile]:
    """A kustomization's files belong together: each gets the supporting ones, and those that it names."""
    supporting = [file for file, its in files.items() if {each["kind"] for each in its} <= _SUPPORTING]
    homes = {each["metadata"].get("name"): file for file, its in files.items() for each in its}

    def needed_by(file: Path, seen: set[Path]) -> Iterator[Manifest]:
        seen.add(file)
        own = {each["metadata"].get("name") for each in files[file]}
        for word in _texts([each.get("spec") for each in files[file]]):
            if word in homes and word not in own and homes[word] not in seen:
                yield from needed_by(homes[word], seen)
        yield from files[file]

    if len(supporting) == len(files):
        supporting = []
    for file in files:
        if file not in supporting:
            shared = [each for other in supporting for each in files[other]]
            yield SampleFile(file, [*shared, *needed_by(file, set(supporting))])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value


def _names(files: Sequence[SampleFile]) -> Iterator[str]:
    several_kinds, seen = len({each.kind for each in files}) > 1, Counter[str]()
    for each in files:
        name = each.path.stem + (f"-{each.kind.lower()}" if several_kinds else "")
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}.{seen[name]}"


def _no_such_kind(kind: str, where: object, files: Sequence[SampleFile]) -> BadInput:
    known = ", ".join(dict.fromkeys(kind for each in files for kind in each.kinds))
    return BadInput(f"{where} has no object of the kind {kind}. Choose one of: {known}")
