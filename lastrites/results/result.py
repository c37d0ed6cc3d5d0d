"""The record of one scenario's run: a row of results.json. docs/results.md describes the fields."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec

from lastrites.history.redaction import Redactor
from lastrites.kube.kinds import Json
from lastrites.results.verdict import FAILING, Outcome, Verdict
from lastrites.subject import Identity

UNRELEASED = "unreleased"  # the version of a build that was given without one
UNKNOWN = "unknown"  # such as the version of a cluster that never started
NOTHING_TESTED = 5  # pytest's exit code for a run that selects nothing

_LEFT_OUT_IF_EMPTY = {
    *("outcome", "step", "expected", "found", "why", "message", "sample", "warnings"),
    *("stopped_with", "evidence", "fingerprint", "build"),
    *("done", "causes", "cure", "problems", "accepted", "untested"),
}


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    stored: Json = msgspec.field(default_factory=dict)  # as it was read, so that unknown fields survive

    @classmethod
    def from_json(cls, table: object) -> Self:
        """Raises ValueError, which names the field."""
        return msgspec.convert(_with_stored(table), cls)

    def as_json(self) -> Json:
        known = {
            name: _as_json(value) for name, value in msgspec.structs.asdict(self).items() if name != "stored"
        }
        unknown = {name: value for name, value in self.stored.items() if name not in known}
        return {
            name: value for name, value in known.items() if value or name not in _LEFT_OUT_IF_EMPTY
        } | unknown

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


def _as_json(value: object) -> object:
    if isinstance(value, list):
        return list(map(_as_json, value))
    return value.as_json() if isinstance(value, _Record) else value


def _with_stored(value: object) -> object:
    if isinstance(value, list):
        return list(map(_with_stored, value))
    if not isinstance(value, dict):
        return value
    return {name: _with_stored(each) for name, each in value.items() if each is not None} | {"stored": value}


class TestedSubject(_Record, frozen=True, kw_only=True):
    name: str
    version: str
    origin: str
    flags: list[str] = msgspec.field(default_factory=list)
    build: str = ""

    @property
    def title(self) -> str:
        """`v1.14.2`, or `v2.26.0 (model)`: all but upstream's code says what it is."""
        return self.version + ("" if self.origin == "upstream" else f" ({self.origin})")

    def __str__(self) -> str:
        return f"{self.name} {self.title}"


class TestedSample(_Record, frozen=True, kw_only=True):
    """What a check of the deletion contract deleted."""

    kind: str
    name: str = ""
    state: str = ""  # when it was deleted, such as "Ready"
    dependents: list[str] = msgspec.field(default_factory=list)  # such as "ConfigMap web"

    def __str__(self) -> str:
        return self.naming(len(self.dependents))

    def naming(self, most: int) -> str:
        state = f" ({self.state})" if self.state else ""
        dependents = f"dependents {', '.join(self.dependents[:most])}" if self.dependents else "no dependents"
        rest = f" and {len(self.dependents) - most} more, which -v lists" if self.dependents[most:] else ""
        return f"{self.kind} {self.name}".strip() + f"{state}, with {dependents}{rest}"


class FoundProblem(_Record, frozen=True, kw_only=True):
    name: str  # such as "leaked"
    kind: str
    object: str
    accepted: str = ""  # the team's reason


class Report(_Record, frozen=True, kw_only=True):
    title: str
    url: str


class Bug(_Record, frozen=True, kw_only=True):
    url: str
    affects: list[str] = msgspec.field(default_factory=list)
    seen: list[str] = msgspec.field(default_factory=list)
    passed: list[str] = msgspec.field(default_factory=list)
    disputed: str = ""


class Result(_Record, frozen=True, kw_only=True):
    scenario: str
    verdict: Verdict
    seconds: float
    backend: str
    kubernetes: str
    subject: TestedSubject
    claim: str = ""
    slow: bool = False
    report: Report | None = None
    bug: Bug | None = None
    outcome: Outcome | None = None
    done: list[str] = msgspec.field(default_factory=list)  # the steps before `step`
    step: str = ""
    expected: str = ""
    found: list[str] = msgspec.field(default_factory=list)
    causes: list[str] = msgspec.field(default_factory=list)  # those of `found` that may explain it
    cure: str = ""
    problems: list[FoundProblem] = msgspec.field(default_factory=list)
    why: list[str] = msgspec.field(default_factory=list)
    message: str = ""
    sample: TestedSample | None = None
    warnings: list[str] = msgspec.field(default_factory=list)
    untested: list[str] = msgspec.field(default_factory=list)  # why a pass had nothing to bite on
    stopped_with: int = 0
    evidence: str = ""
    fingerprint: str = ""

    @classmethod
    def begin(
        cls, scenario: Json, subject: Identity, flags: Iterable[str], *, backend: str, kubernetes: str
    ) -> Self:
        """How every result starts: as an `error`, until its scenario has reached something better."""
        tested = {
            "name": subject.name,
            "version": subject.version or UNRELEASED,
            "origin": subject.origin,
            "flags": Redactor().words(flags),
        }
        setting = {"backend": backend, "kubernetes": kubernetes, "subject": tested}
        return cls.from_json(scenario | setting | {"verdict": "error", "outcome": "broken", "seconds": 0.0})

    @classmethod
    def missing(cls, what: str, message: str) -> Self:
        """An `error` that stands for verdicts that were never reached, and are not even known by name."""
        subject = Identity(UNKNOWN, UNKNOWN, "upstream")
        begun = cls.begin({"scenario": what}, subject, (), backend=UNKNOWN, kubernetes=UNKNOWN)
        return begun.replace(message=message)

    @property
    def is_accepted(self) -> bool:
        return self.verdict == "fail" and bool(self.problems) and all(each.accepted for each in self.problems)

    @property
    def is_known(self) -> bool:
        """The subject is wrong, and that was expected."""
        return self.verdict == "reproduced" or self.is_accepted

    @property
    def standing(self) -> str:
        return self.verdict + (" (accepted)" if self.is_accepted else "")

    @property
    def reasons(self) -> list[str]:
        """For which its problems are accepted."""
        return list(
            dict.fromkeys(f"{it.name} {it.kind}: {it.accepted}" for it in self.problems if it.accepted)
        )

    def fails(self, *, reproduced_fails: bool = False) -> bool:
        return reproduced_fails if self.is_known else self.verdict in FAILING

    @property
    def explanation(self) -> list[str]:
        """Why it has its verdict, line by line."""
        lines = [f"step: {self.step}"] if self.step else []
        lines += [f"expected: {self.expected}"] if self.expected else []
        lines += [f"found: {fact}" for fact in self.found if fact not in self.causes]
        lines += self.message.splitlines()
        lines += [f"likely cause: {fact}" for fact in self.causes]
        lines += [f"usual cure: {self.cure}"] if self.cure else []
        lines += [f"accepted: {each}" for each in self.reasons]
        return lines + (["why:", *(f"  {line}" for line in self.why)] if self.why else [])


def exit_code(rows: Sequence[Result], *, reproduced_fails: bool = False) -> int:
    if any(each.fails(reproduced_fails=reproduced_fails) for each in rows):
        return 1
    return NOTHING_TESTED if rows and all(each.verdict == "skipped" for each in rows) else 0
