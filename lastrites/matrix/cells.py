"""A cell is one build of one subject on one Kubernetes. Axes are the short way to name many."""

import hashlib
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from lastrites.history.redaction import Redactor
from lastrites.results.evidence import file_name
from lastrites.subject import KUBERNETES, Choice
from lastrites.versions import is_folder


@dataclass(frozen=True)
class Cell:
    subject: str
    choice: Choice | None = None  # None for Kubernetes, whose version is the cluster's
    kubernetes: str | None = None  # None for the back end's default
    flags: tuple[str, ...] = ()

    @property
    def is_release(self) -> bool:
        """Whether it means the same code tomorrow, as a folder does not."""
        return (self.choice is None or self.choice.source == "release") and not is_folder(self.kubernetes)

    @property
    def paths(self) -> list[str]:
        """Where the user's own builds are. Two of them may report the same version."""
        paths = [self.choice and self.choice.path, is_folder(self.kubernetes) and self.kubernetes]
        return [str(each) for each in paths if each]

    @property
    def options(self) -> list[str]:
        """What tells `lastrites run` of this cell."""
        options = [f"--kubernetes={self.kubernetes}"] if self.kubernetes else []
        options += [f"--subject={self.subject}={self._what}"] if self.choice else []
        return options + ([f"--subject-flags={self.subject}={shlex.join(self.flags)}"] if self.flags else [])

    @property
    def folder_name(self) -> str:
        kubernetes = "custom" if is_folder(self.kubernetes) else self.kubernetes
        words = [self.subject, self.choice.version if self.choice else None, kubernetes]
        if self.flags or not self.is_release:
            words.append(hashlib.sha256(repr(self.options).encode()).hexdigest()[:8])
        return file_name("-".join(filter(None, words)))

    def __str__(self) -> str:
        if self.choice is None:
            return f"{self.subject} {self.kubernetes}"
        text = f"{self.subject} {self._what}"
        text += f" on Kubernetes {self.kubernetes}" if self.kubernetes else ""
        return text + (f" with {Redactor().text(shlex.join(self.flags))}" if self.flags else "")

    @property
    def _what(self) -> str:
        assert self.choice
        where = None if self.choice.source == "release" else str(self.choice.path or "installed")
        return "@".join(filter(None, (where, self.choice.version)))


@dataclass
class Axes:
    subjects: Mapping[str, Sequence[Choice]] = field(default_factory=dict)
    kubernetes: Sequence[str] = ()
    extra: Sequence[Cell] = ()
    slow: bool = False

    def cells(self) -> list[Cell]:
        """Each subject across its own versions only, on the newest Kubernetes named."""
        newest = newest_of(self.kubernetes)
        cells = [Cell(name, each, newest) for name, choices in self.subjects.items() for each in choices]
        cells += [Cell(KUBERNETES.name, None, each) for each in self.kubernetes]
        return list(dict.fromkeys([*cells, *self.extra]))


def newest_of(kubernetes: Iterable[str]) -> str | None:
    """1.34 stands for its newest patch, and so comes after 1.34.1. A folder comes after every release."""
    return max(
        kubernetes,
        key=lambda each: (999,) if is_folder(each) else (*Version(each).release, 999)[:3],
        default=None,
    )


def choices_in(text: str, folder: Path) -> list[Choice]:
    """`v1.8.4,v1.14.2`. The comma in the name of something that exists separates nothing."""
    parts = [text] if (folder / text).exists() else text.split(",")
    return [Choice.parse(part.strip(), folder) for part in parts if part.strip()]
