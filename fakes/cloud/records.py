"""What the cloud holds, recorded in the history like any object."""

import secrets

from lastrites.history.entries import Key, Revision
from lastrites.history.history import History
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import Json

CLOUD = "cloud"


class Records:
    """Those of one kind, by name."""

    def __init__(self, history: History, kind: str) -> None:
        self._history, self._kind = history, kind
        self.present: dict[str, Json] = {}

    def tracked(self, name: str) -> Tracked:
        return Tracked(self._history, self._key(name))

    def store(self, name: str, fields: Json, **metadata: object) -> None:
        """Change these fields. A record that is new gets this metadata."""
        new = {"kind": self._kind, "metadata": {"name": name, "uid": secrets.token_hex(8), **metadata}}
        record = self.present.get(name, new) | fields
        if record != self.present.get(name):
            self.present[name] = record
            self._history.record(Revision(self._key(name), record))

    def remove(self, name: str) -> None:
        if record := self.present.pop(name, None):
            self._history.record(Revision(self._key(name), record, deleted=True))

    def _key(self, name: str) -> Key:
        return Key(CLOUD, "", self._kind, "", name)
