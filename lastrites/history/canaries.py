"""Objects that only prove a subject alive. Faults spare them, and reports leave them out."""

import itertools

from lastrites.history.entries import Call, Entry, Key, Log, Revision, Write


class Canaries:
    """A canary is what has a name from here, or a name derived from one, or a canary for an owner."""

    def __init__(self) -> None:
        self._stem = ""
        self._numbers = itertools.count(1)
        self._owned: set[Key] = set()
        self._uids: set[str] = set()

    def register(self, scenario_id: str) -> str:
        """An unused name, as short as a sample's. Those of a scenario's own have a dash before the id."""
        self._stem = f"canary{scenario_id}"
        return f"{self._stem}{next(self._numbers)}"

    def learn(self, revision: Revision) -> None:
        owners = revision.metadata.get("ownerReferences", [])
        if any(self._is_named_in(each["name"]) or each["uid"] in self._uids for each in owners):
            self._owned.add(revision.key)
            self._uids.add(revision.metadata["uid"])
        else:
            self._owned.discard(revision.key)

    def include(self, entry: Entry) -> bool:
        match entry:
            case Revision(key=key) | Write(key=key) | Call(about=key):
                return self._is_named_in(key.name) or key in self._owned
            case Log():
                return self._is_named_in(entry.text)
        return False

    def _is_named_in(self, text: str) -> bool:
        return bool(self._stem) and self._stem in text
