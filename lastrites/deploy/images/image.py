"""An image, as a registry, an OCI folder or a saved archive holds it."""

import hashlib
import json
import platform
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from lastrites.errors import BadInput
from lastrites.host.files import MIB
from lastrites.kube.kinds import Json, dig

PLATFORM = "linux/" + {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
_LONGEST_DESCRIPTION = 16 * MIB
_DEEPEST_INDEX = 4


@dataclass(frozen=True)
class Image:
    name: str  # as the user knows it
    source: Path  # an OCI folder, or an archive of one or from `docker save`
    id: str
    config: Json  # its entry point, variables, user and working folder
    layers: Sequence[str]  # the lowest first, by their paths in the source

    @classmethod
    def read(cls, name: str, source: Path) -> "Image":
        try:
            found = [(_json(source, config), layers) for config, layers in _images_in(source)]
            platforms = [f"{each.get('os')}/{each.get('architecture')}" for each, _ in found]
            # An image that was put together by hand may name no platform.
            fitting = [
                each for each, its in zip(found, platforms, strict=True) if its in (PLATFORM, "/", "linux/")
            ]
        except (
            OSError,
            tarfile.TarError,
            EOFError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            raise BadInput(
                f"{name} is neither an OCI folder nor a whole archive from `docker save` ({error})"
            ) from None
        if not fitting:
            raise BadInput(other_platform(name, platforms))
        if len(fitting) > 1:
            raise BadInput(f"{name} holds {len(fitting)} images. Save only the one that is to run")
        described, layers = fitting[0]
        digest = hashlib.sha256(json.dumps([described, layers]).encode()).hexdigest()
        return cls(name, source, digest[:16], described.get("config") or {}, layers)


def other_platform(name: str, platforms: Sequence[str]) -> str:
    known = ", ".join(each for each in platforms if "unknown" not in each) or "another platform"
    return f"the image {name} is for {known}. This machine needs one built with --platform {PLATFORM}"


@contextmanager
def opened(source: Path, name: str) -> Iterator[IO[bytes]]:
    if ".." in Path(name).parts or name.startswith("/"):
        raise ValueError(f"it names a file outside itself, {name}")
    if source.is_dir():
        with (source / name).open("rb") as file:
            yield file
        return
    with tarfile.open(source) as archive:
        member = next((each for each in archive if Path(each.name) == Path(name)), None)
        if not (content := member and archive.extractfile(member)):
            raise FileNotFoundError(f"it has no {name}")
        yield content


def _json(source: Path, name: str) -> Any:
    with opened(source, name) as file:
        return json.loads(file.read(_LONGEST_DESCRIPTION))


def _images_in(source: Path) -> list[tuple[str, tuple[str, ...]]]:
    """The path of each one's configuration, and those of its layers."""
    try:
        return [(each["Config"], tuple(each["Layers"])) for each in _json(source, "manifest.json")]
    except FileNotFoundError:
        return list(dict.fromkeys(_images_under(source, _json(source, "index.json"), _DEEPEST_INDEX)))


def _images_under(source: Path, described: Json, depth: int) -> Iterator[tuple[str, tuple[str, ...]]]:
    if "config" in described:
        yield _blob(described["config"]), tuple(map(_blob, described["layers"]))
    elif depth:
        listed = described["manifests"]
        # An index may list platforms whose files were not saved with it.
        ours = [
            each
            for each in listed
            if f"{dig(each, 'platform', 'os')}/{dig(each, 'platform', 'architecture')}" == PLATFORM
        ]
        for each in ours[:1] or listed:
            yield from _images_under(source, _json(source, _blob(each)), depth - 1)


def _blob(descriptor: Json) -> str:
    if not re.fullmatch(r"\w+:\w+", descriptor["digest"]):
        raise ValueError(f"{descriptor['digest']} is no digest")
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")
