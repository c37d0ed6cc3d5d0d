"""Conditions on one object's revisions."""

import json
from collections.abc import Callable
from typing import Any

from lastrites.errors import LastritesError
from lastrites.history.conditions import Condition, Fact, claimed, occurred
from lastrites.history.entries import Entry, Key, Revision
from lastrites.history.history import History
from lastrites.kube.kinds import Json, dig


class Tracked:
    """With a UID it is that one object. Without, it is whichever object has the name."""

    def __init__(self, history: History, key: Key, uid: str | None = None) -> None:
        self._history, self.key, self._uid = history, key, uid

    def __str__(self) -> str:
        return str(self.key)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def uid(self) -> str | None:
        return None if self.key in self._history.recreated else self._uid

    @property
    def latest(self) -> Json:
        """The last state that was recorded, even if the object has gone since."""
        return self.last_revision.object

    @property
    def last_revision(self) -> Revision:
        revision = self._revision(self._history.now)
        if revision is None:
            raise LastritesError(f"{self} has never existed")
        return revision

    @property
    def exists(self) -> Condition:
        return self.where("exists", lambda found: True)

    @property
    def gone(self) -> Condition:
        """It existed and no longer does. A misspelt name is therefore never gone."""
        return self._condition("is gone", lambda revision: revision.deleted)

    @property
    def terminating(self) -> Condition:
        return self.where("is terminating", lambda found: "deletionTimestamp" in found["metadata"])

    @property
    def live(self) -> Condition:
        return self.where("is live", lambda found: "deletionTimestamp" not in found["metadata"])

    def has_finalizer(self, finalizer: str) -> Condition:
        _require_text(finalizer)
        return self.where(
            f"has the finalizer {finalizer}",
            lambda found: finalizer in found["metadata"].get("finalizers", []),
        )

    def has(self, *path: str, value: Any = ...) -> Condition:
        """The nested field has this value, or without one, any value that is not empty."""
        _require_text(*path or [None])
        field = ".".join(path)
        return self.where(
            f"has {field}" + ("" if value is ... else f" = {json.dumps(value)}"),
            lambda found: dig(found, *path) if value is ... else dig(found, *path) == value,
            shows=lambda found: f"{field} is {json.dumps(dig(found, *path))}",
        )

    def has_condition(self, name: str, status: str = "True") -> Condition:
        _require_text(name, status)

        def actual(found: Json) -> str | None:
            conditions = dig(found, "status", "conditions") or []
            return next((each["status"] for each in conditions if each["type"] == name), None)

        return self.where(
            f"has the condition {name}={status}",
            lambda found: actual(found) == status,
            shows=lambda found: f"{name} is {actual(found) or 'not set'}",
        )

    def where(
        self, claim: str, test: Callable[[Json], object], shows: Callable[[Json], str] | None = None
    ) -> Condition:
        """It exists and passes the test. `shows` says what was there, for when that is wrong."""
        _require_text(claim)
        if not callable(test):
            raise TypeError(f"the test of `{claim}` must be a function of the object")
        return self._condition(
            claim, lambda revision: not revision.deleted and bool(test(revision.object)), shows
        )

    def _ever(self, claim: str, matches: Callable[[Entry], object], since: int = 0) -> Condition:
        return occurred(self._history, claim, matches, since=since, about=self.key)

    def _condition(
        self, claim: str, test: Callable[[Revision], bool], shows: Callable[[Json], str] | None = None
    ) -> Condition:
        def holds(moment: int) -> bool:
            revision = self._revision(moment)
            return revision is not None and test(revision)

        def facts(moment: int) -> list[Fact]:
            revision = self._revision(moment)
            if revision is None:
                return [Fact(f"{self} has never existed")]
            if shows and not revision.deleted:
                return [Fact(f"{self}: {shows(revision.object)}", revision.index)]
            return [Fact(str(revision), revision.index)]

        return claimed(self._history, f"{self} {claim}", holds, facts, self.key)

    def _revision(self, moment: int) -> Revision | None:
        revision = self._history.revision_at(self.key, moment)
        if revision is None or self.uid in (None, revision.metadata["uid"]):
            return revision
        ours = (
            each for each in reversed(self._history.revisions(self.key)) if each.metadata["uid"] == self.uid
        )
        return next((each for each in ours if each.index < moment), None)


def _require_text(*given: object) -> None:
    """Anything else would match nothing, and `never` would pass."""
    for each in given:
        if not isinstance(each, str):
            raise TypeError(f"a string is needed here, not a {type(each).__name__}")
