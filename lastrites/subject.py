"""The controller under test: how one is declared, and which build of it the user chose."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lastrites.errors import BadInput
from lastrites.history.conditions import Condition
from lastrites.kube.api import Api
from lastrites.kube.kinds import Json, Kind
from lastrites.names import MAIN_CLUSTER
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
class Sandbox:
    """What a program may have of this machine."""

    enabled: bool = True  # without it, a program from the manifests is a plain process
    variables: Collection[str] = ()  # names of ours that it inherits
    paths: Collection[Path] = ()  # that it can read
    open_ports: Collection[int] | Literal[True] = ()  # on loopback; True is the whole network
    outside: Mapping[str, int] = field(default_factory=dict)  # the port that serves a host, or a pattern
    images: Mapping[str, str] = field(default_factory=dict)  # what runs instead of an image


@dataclass(frozen=True)
class Outside:
    """How to see what a subject makes outside Kubernetes. The commands run in `folder`, with no sandbox."""

    inventory: str = ""  # prints a line for each thing that exists
    fakes: Sequence[str] = ()  # servers that run for as long as the subject is installed
    folder: Path | None = None


@dataclass(frozen=True)
class Accepted:
    """A failure that a team knows of: this problem with this kind of object, in these checks."""

    check: Sequence[str]
    problem: str
    kind: str
    reason: str


@dataclass(frozen=True)
class Program:
    """One of a subject's processes. docs/configuration.md lists the `{placeholders}` that it can use."""

    name: str  # its writes and its log are recorded under this
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None
    cluster: str = MAIN_CLUSTER  # the one that KUBECONFIG leads to
    # The resources that it watches, text that it logs, or a test. By default it watches the sample's kind.
    ready: Set[str] | str | Callable[[], object] | None = None
    deployment: Json | None = None  # whose container it stands for, in a sandbox and with its permissions
    sandbox: Sandbox = field(default_factory=Sandbox)


@dataclass(frozen=True)
class Build:
    """A subject that is ready to start."""

    programs: Sequence[Program] = ()  # none if it is already running in the cluster
    manifests: Sequence[Json] = ()  # installed in each of its clusters: CRDs, webhook configurations, ...
    flags: tuple[str, ...] = ()  # follow each command. They change its behaviour, so results record them
    expects: Sequence[str] = ()  # the CRDs that an `installed` subject has brought
    samples: Sequence[Json] = ()  # the sample last, after the objects that it refers to
    changed_sample: Sequence[Json] = ()  # likewise, with a second spec
    unready_sample: Sequence[Json] = ()  # likewise, with a spec that can never become ready
    sample_namespace: Json = field(default_factory=dict)  # the labels and annotations that it is written with
    hooks: Sequence[Json] = ()  # a chart's, which are not among the manifests
    # For a chart: its manifests, hooks and programs again, for this cluster, and for an upgrade or not.
    for_cluster: "Callable[[Api, bool], Build] | None" = None
    previous: "Build | None" = None  # the release before
    outside: Outside = field(default_factory=Outside)


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    obtain: Callable[[Choice], Build]
    default: Choice
    quiet_seconds: float = 0.5  # no write or cloud call for this long means that it has settled
    retry_seconds: float = 2  # how long it waits before it tries a failed action again
    timeout_seconds: float = 20  # how long it may take to reconcile or to delete
    module: str | None = None  # the Go module whose versions are its releases
    release_origin: Origin = "upstream"
    builtin_controllers: Literal["none", "small", "full"] = "small"  # Kubernetes' own; in "full", Pods run
    more_clusters: Sequence[str] = ()
    keeps_running: bool = False  # from one of its scenarios to the next
    secret_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by kind
    # Built-in kinds, and which objects of each it would act on, whoever they belong to.
    acts_on: Mapping[Kind, Callable[[Json], object]] = field(default_factory=dict)
    rival_lease: str | None = None  # part of the name of the Lease of a controller that does the same job
    reconciled: Callable[[Any], Condition] | None = None  # given a sample: the subject has finished with it
    keeps: Sequence[str] = ()  # kinds that outlive a sample on purpose, or "outside"
    accepted: Sequence[Accepted] = ()
    sample_names: Callable[[], Collection[str]] = tuple  # with several, the contract is held to each
    with_sample: Callable[["Build", str | Path], "Build"] = lambda build, name: build

    @property
    def clusters(self) -> tuple[str, ...]:
        return (MAIN_CLUSTER, *self.more_clusters)

    def identify(self, choice: Choice) -> Identity:
        origins: dict[str, Origin] = {"release": self.release_origin, "installed": "installed"}
        return Identity(self.name, choice.version, origins.get(choice.source, "custom"))


# A scenario that asks for no subject tests the cluster's own controllers. Its version is the cluster's.
KUBERNETES = Subject("kubernetes", lambda choice: Build(), Choice("release"), quiet_seconds=0.25)
