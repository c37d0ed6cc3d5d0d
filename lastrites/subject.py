"""The controller under test: how one is declared, and which build of it the user chose."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lastrites.errors import BadInput
from lastrites.kube.kinds import Json, Kind
from lastrites.versions import as_release

Origin = Literal["upstream", "custom", "installed", "model"]


@dataclass(frozen=True)
class Choice:
    """The WHAT of `--subject NAME=WHAT`."""

    source: Literal["release", "folder", "executable", "installed"]
    version: str | None = None
    path: Path | None = None

    @classmethod
    def parse(cls, what: str, folder: Path) -> "Choice":
        if release := as_release(what):
            return cls("release", release)
        head, _, tail = what.rpartition("@")
        version = as_release(tail) if head and not (folder / what).exists() else None
        what = head if version else what
        if what == "installed":
            return cls("installed", version)
        path = folder / Path(what).expanduser()
        if not path.exists() and os.sep not in what and (on_path := shutil.which(what)):
            path = Path(on_path)
        if what and path.is_dir():
            return cls("folder", version, path.resolve())
        if path.is_file():
            if not os.access(path, os.X_OK):
                raise BadInput(f"{path} is not executable")
            return cls("executable", version, Path(os.path.normpath(path)))
        if re.fullmatch(r"v?[\d.]+", what):
            raise BadInput(f"{what!r} is not a whole release number: write one like v1.8.4")
        if head and (head == "installed" or (folder / head).exists()):
            raise BadInput(f"{tail!r}, after the @, is not a release number: write one like v1.8.4")
        raise BadInput(
            f"{what!r} is not a release like v1.8.4, a source folder, an executable or `installed`"
        )


@dataclass(frozen=True)
class Identity:
    """What a verdict is about. A version of None counts as newer than every release."""

    name: str
    version: str | None
    origin: Origin


@dataclass(frozen=True)
class Build:
    """A subject that is ready to start."""

    command: tuple[str, ...] = ()  # empty if it is already running in the cluster
    flags: tuple[str, ...] = ()  # those that change its behaviour, and so belong in the results
    details: Any = None  # whatever else its fixture needs


@dataclass(frozen=True)
class Footprint:
    """What a subject would touch beyond its scenarios' namespaces. Someone's cluster is checked for it."""

    installs: Sequence[Json] = ()  # CRDs and the like, none of which may be there yet
    expects: Sequence[str] = ()  # the CRDs that an `installed` subject has brought
    # Built-in kinds, and which objects of each it would act on, whoever they belong to.
    acts_on: Mapping[Kind, Callable[[Json], object]] = field(default_factory=dict)
    rival_lease: str | None = None  # part of the name of the Lease of a controller that does the same job


@dataclass(frozen=True)
class Subject:
    name: str
    obtain: Callable[[Choice], Build]
    default: Choice
    quiet_seconds: float  # no write or cloud call for this long means that it has settled
    retry_seconds: float  # how long it waits before it tries a failed action again
    module: str | None = None  # the Go module whose versions are its releases
    release_origin: Origin = "upstream"
    needs_builtin_controllers: bool = True
    needs_seed: bool = False
    secret_fields: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by kind
    footprint: Callable[[Build], Footprint] = field(default=lambda build: Footprint())

    def identify(self, choice: Choice) -> Identity:
        origins: dict[str, Origin] = {"release": self.release_origin, "installed": "installed"}
        return Identity(self.name, choice.version, origins.get(choice.source, "custom"))


# A scenario that asks for no subject tests the cluster's own controllers. Its version is the cluster's.
KUBERNETES = Subject(
    "kubernetes", lambda choice: Build(), Choice("release"), quiet_seconds=0.25, retry_seconds=2
)
