"""What a subject or a scenario asks of its main cluster."""

import re
from dataclasses import dataclass, field

from lastrites.errors import LastritesError, NotApplicable
from lastrites.subject import Subject
from lastrites.versions import in_ranges


@dataclass(frozen=True)
class ClusterSetup:
    """Scenarios with equal set-ups can share a control plane."""

    full: bool = False  # every default controller, the scheduler, Nodes and storage
    api_server: tuple[str, ...] = ()  # flags
    controller_manager: tuple[str, ...] = ()
    feature_gates: tuple[str, ...] = ()  # like Name=true, for every program of the control plane
    since: str | None = field(default=None, compare=False)  # the oldest Kubernetes that it makes sense on

    def __post_init__(self) -> None:
        is_version = isinstance(self.since, str) and re.fullmatch(r"1(\.\d+){1,2}", self.since)
        if self.since is not None and not is_version:
            raise LastritesError(f'`since` takes a version in quotes, like "1.32", not {self.since!r}')

    @classmethod
    def of(cls, subject: Subject) -> "ClusterSetup":
        return cls(full=subject.builtin_controllers == "full")

    def admit_version(self, kubernetes: str) -> None:
        """Before a control plane starts, as a flag that it does not know would end it."""
        if self.since and kubernetes != "unknown" and not in_ranges(kubernetes, [f">={self.since}"]):
            raise NotApplicable(f"it needs Kubernetes {self.since} or later")

    @property
    def has_flags(self) -> bool:
        return bool(self.api_server or self.controller_manager or self.feature_gates)
