"""What a verdict was reached on. Rows that agree in all of it stand in one column of a grid."""

import contextlib
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from lastrites.results.result import Result
from lastrites.subject import KUBERNETES


class Column(NamedTuple):
    subject: str
    version: str
    title: str
    kubernetes: str
    backend: str
    flags: tuple[str, ...]
    build: str

    @classmethod
    def of(cls, row: Result) -> "Column":
        subject = row.subject
        setting = row.kubernetes, row.backend, tuple(subject.flags), subject.build
        return cls(subject.name, subject.version, subject.title, *setting)

    def order(self) -> tuple[Any, ...]:
        return self.subject, _age(self.version), _age(self.kubernetes), self

    def peculiarities(self, others: Collection["Column"]) -> list[str]:
        """What tells it from other columns with the same subject, title and Kubernetes."""
        twins = [each for each in others if each[:4] == self[:4]]
        found = [self.build] if self.build else []
        found += [f"{self.backend} back end"] if any(each.backend != self.backend for each in twins) else []
        return found + [flag for flag in self.flags if any(flag not in each.flags for each in twins)]


def columns_of(rows: Iterable[Result]) -> list[Column]:
    return sorted({Column.of(row) for row in rows}, key=Column.order)


def labels(rows: Iterable[Result]) -> dict[Column, str]:
    """A name for each column that is enough to tell it from the rest."""
    columns = columns_of(rows)

    def label(column: Column) -> str:
        cluster = "" if column.subject == KUBERNETES.name else f" on Kubernetes {column.kubernetes}"
        return ", ".join([f"{column.subject} {column.title}{cluster}", *column.peculiarities(columns)])

    return {column: label(column) for column in columns}


def _age(version: str) -> tuple[int, Version]:
    with contextlib.suppress(InvalidVersion):
        return 0, Version(version)
    return 1, Version("0")
