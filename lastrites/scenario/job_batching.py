"""The Job controller looks at a changed Pod only a second later. That second of silence is not quiet."""

import math
import time

from lastrites.history.entries import Entry, Revision
from lastrites.history.history import History
from lastrites.kube.kinds import dig

_BATCH_SECONDS = 1.0


class JobBatching:
    def __init__(self, history: History) -> None:
        self._due = -math.inf
        history.listeners.append(self._notice)

    @property
    def quiet_seconds(self) -> float:
        """How long ago the controller was due to look at the last change to a Job's Pod on a Node."""
        return time.monotonic() - self._due

    def _notice(self, entry: Entry) -> None:
        if not isinstance(entry, Revision) or entry.canary or not dig(entry.object, "spec", "nodeName"):
            return
        if "batch.kubernetes.io/job-tracking" in entry.metadata.get("finalizers", []):
            self._due = time.monotonic() + _BATCH_SECONDS
