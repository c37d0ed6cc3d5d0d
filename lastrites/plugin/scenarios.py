"""What is known of a scenario before it runs: its id, its subject and its bug."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import pytest

from lastrites.kube.kinds import Json
from lastrites.results.known_bug import KnownBug
from lastrites.subject import KUBERNETES, Subject

SUBJECTS: dict[str, Subject] = {}  # by the name of the fixture that starts each


def subject_fixture(subject: Subject, name: str | None = None) -> Callable[[Callable[..., Any]], Any]:
    """Make a fixture that starts a subject. A scenario that asks for it is judged as being about it."""

    def register(start: Callable[..., Any]) -> Any:
        SUBJECTS[name or start.__name__] = subject
        return pytest.fixture(start, name=name)

    return register


@dataclass(frozen=True)
class Scenario:
    id: str
    claim: str
    subject: Subject
    bug: KnownBug | None
    report: Json | None
    slow: bool

    def as_json(self) -> Json:
        bug = self.bug and {name: value for name, value in asdict(self.bug).items() if name != "only"}
        return {
            "scenario": self.id,
            "claim": self.claim,
            "slow": self.slow,
            "report": self.report,
            "bug": bug,
        }


def scenario_of(item: pytest.Item) -> Scenario | None:
    """None for a test that uses no cluster of ours."""
    if not isinstance(item, pytest.Function) or "lastrites_stage" not in item.fixturenames:
        return None
    subjects = [SUBJECTS[name] for name in item.fixturenames if name in SUBJECTS]
    parameter = item.callspec.id if hasattr(item, "callspec") else None
    bugs = (mark.args[0] for mark in item.iter_markers("known_bug"))
    report = item.get_closest_marker("report")
    return Scenario(
        id=item.name.removeprefix("test_"),
        claim=" ".join((inspect.getdoc(item.function) or "").partition("\n\n")[0].split()),
        subject=subjects[0] if subjects else KUBERNETES,
        bug=next((bug for bug in bugs if bug.only in (None, parameter)), None),
        report=dict(zip(("title", "url"), report.args, strict=True)) if report else None,
        slow=item.get_closest_marker("slow") is not None,
    )
