"""The subjects that have been declared, each with the fixture that starts it."""

import inspect
from collections.abc import Callable
from typing import Any

import pytest

from lastrites.errors import BadInput
from lastrites.subject import Subject

SUBJECTS: dict[str, Subject] = {}  # by the name of the fixture

_declared_in: dict[str, dict[str, Any]] = {}  # the module's globals, likewise


def subject_fixture(subject: Subject, name: str | None = None) -> Callable[[Callable[..., Any]], Any]:
    """Make a fixture that starts a subject. A scenario that asks for it is judged as being about it."""
    return lambda start: register(subject, name or start.__name__, start, inspect.unwrap(start).__globals__)


def register(subject: Subject, fixture: str, start: Callable[..., Any], module: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    for other, namesake in SUBJECTS.items():
        first = _declared_in[other]
        imported_again = first is not module and first.get("__file__") == module.get("__file__")
        if (other == fixture or namesake.name == subject.name) and not imported_again:
            raise BadInput(
                f"two subjects are named {subject.name if namesake.name == subject.name else fixture}: "
                f"one in {first.get('__file__')} and one in {module.get('__file__')}. Rename one"
            )
    SUBJECTS[fixture], _declared_in[fixture] = subject, module
    return pytest.fixture(start, name=fixture)


def fixture_of(subject: str) -> str | None:
    """The name of the fixture that starts it. `-` and `_` are the same here."""
    wanted = subject.replace("-", "_")
    return next((name for name, each in SUBJECTS.items() if each.name.replace("-", "_") == wanted), None)
