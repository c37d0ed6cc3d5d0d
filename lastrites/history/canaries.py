"""Objects that only prove a subject alive. Faults spare them, and reports leave them out."""

import itertools
import secrets

from lastrites.history.entries import Call, Entry, Key, Log, Revision, Write


class Canaries:
    """A canary is what has a name from here, or a name derived from one, or a canary for an owner."""

    def __init__(self) -> None:
        self._stem = f"canary-{secrets.token_hex(3)}"
        self._numbers = itertools.count(1)
        self._owned: set[Key] = set()
        self._uids: set[str] = set()

    def register(self, scenario_id: str) -> str:
        """An unused name."""
        return f"{self._stem}-{scenario_id}-{next(self._numbers)}"

    def learn(self, revision: Revision) -> None:
        owners = revision.metadata.get("ownerReferences", [])
        if any(self._stem in each["name"] or each["uid"] in self._uids for each in owners):
            self._owned.add(revision.key)
            self._uids.add(revision.metadata["uid"])
        else:
            self._owned.discard(revision.key)

    def include(self, entry: Entry) -> bool:
        match entry:
            case Revision(key=key) | Write(key=key) | Call(about=key):
                return self._stem in key.name or key in self._owned
            case Log():
                return self._stem in entry.text
        return False
