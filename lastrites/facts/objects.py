"""What an object's metadata says: whether it is being deleted, what holds it, and what owns it."""

import re
import sys
from typing import NamedTuple

from lastrites.history.entries import Revision
from lastrites.kube.kinds import Json
from lastrites.names import HOLD

_BUILT_IN_FINALIZER = re.compile(r"foregroundDeletion|orphan|(\w+\.)?kubernetes\.io/.*")


class Owner(NamedTuple):
    api_version: str
    kind: str
    name: str
    uid: str
    blocks: bool  # the owner's foreground deletion waits for this dependent
    controls: bool

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


def owners(found: Json) -> tuple[Owner, ...]:
    return tuple(
        Owner(
            sys.intern(each["apiVersion"]),
            sys.intern(each["kind"]),
            each["name"],
            each["uid"],
            blocks=bool(each.get("blockOwnerDeletion")),
            controls=bool(each.get("controller")),
        )
        for each in found["metadata"].get("ownerReferences") or []
    )


def owner_uids(found: Json) -> list[str]:
    return [each.uid for each in owners(found)]


def controller_finalizers(found: Json) -> set[str]:
    """Those that are neither Kubernetes' own nor lastrites'."""
    finalizers = found["metadata"].get("finalizers", [])
    return {each for each in finalizers if each != HOLD and not _BUILT_IN_FINALIZER.fullmatch(each)}


def is_terminating(revision: Revision) -> bool:
    return not revision.deleted and "deletionTimestamp" in revision.metadata


def is_live(revision: Revision) -> bool:
    return not revision.deleted and not is_terminating(revision)


def version(revision: Revision) -> int:
    """Watches overtake each other, so this orders the revisions of different kinds."""
    return int(revision.metadata["resourceVersion"])
