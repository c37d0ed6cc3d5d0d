"""What the user asked for on the command line."""

from dataclasses import dataclass, field
from pathlib import Path

from lastrites.subject import Choice


@dataclass(frozen=True)
class KindSettings:
    """The options of pytest-kind's plugin."""

    name: str | None = None
    keep: bool = False
    image: str | None = None
    binary: Path | None = None
    kubectl: Path | None = None


@dataclass(frozen=True)
class Settings:
    backend: str = "embedded"
    kubernetes: str | None = None
    choices: dict[str, Choice] = field(default_factory=dict)
    flags: dict[str, tuple[str, ...]] = field(default_factory=dict)  # extra ones, by subject
    results: Path = Path("results")
    worker: str = ""  # the xdist worker's id
    kind: KindSettings = KindSettings()
    kubeconfigs: dict[str, Path] = field(default_factory=dict)  # of the existing clusters, by name
    disposable: bool = False
    webhook_host: str | None = None
