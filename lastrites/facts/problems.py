"""What is wrong with an object, as a value. `results.problems` has the words."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from lastrites.facts.objects import is_live, is_terminating
from lastrites.history.entries import Call, Entry, Key, Revision, Write
from lastrites.history.history import History

Name = Literal[
    "stuck",  # it was deleted, and stays
    "leaked",  # it should have been deleted, or should have lost an entry
    "late",  # it was deleted only after the finalizer that stood for it had gone
    "harmed",  # it should have been left as it was
    "revived",  # it was made again, or given a finalizer or an owner again, while it should go
    "unserved",  # it lacks what its like gets
    "blocking",  # it stands in the way of others
]

FINALIZERS, OWNERS = "metadata.finalizers", "metadata.ownerReferences"


@dataclass(frozen=True)
class Problem:
    name: Name
    key: Key
    evidence: tuple[Entry, ...] = ()  # the entry that shows it comes first
    field: str = ""  # the part of the object, if not all of it is concerned
    sample: Key | None = None  # whose deletion it is about, if not the object's own


def stuck(revisions: Iterable[Revision]) -> list[Problem]:
    """Of objects that have had their time to go."""
    return [Problem("stuck", each.key, (each,)) for each in revisions if is_terminating(each)]


def left_over(revisions: Iterable[Revision], sample: Key | None = None) -> list[Problem]:
    """Likewise, whether or not anyone has deleted them."""
    present = (each for each in revisions if not each.deleted)
    return [
        Problem("leaked" if is_live(each) else "stuck", each.key, (each,), sample=sample) for each in present
    ]


def harmed(history: History, lost: Revision, actors: Collection[str], since: int) -> Problem | None:
    """If it was one of these actors who deleted the object. Only a subject calls what is outside."""

    def did_it(entry: Entry) -> bool:
        if isinstance(entry, Call):
            return entry.server == lost.key.cluster and entry.index < lost.index
        if not isinstance(entry, Write) or entry.refused or entry.actor not in actors:
            return False
        named = entry.key._replace(name=lost.key.name) if entry.verb == "deletecollection" else entry.key
        return named == lost.key and (entry.verb.startswith("delete") or entry.subresource == "eviction")

    # A write is recorded when it is answered, which may be just before or after its effect.
    deeds = filter(did_it, history.entries[since:])
    deed = min(deeds, key=lambda each: abs(each.index - lost.index), default=None)
    return Problem("harmed", lost.key, (lost, deed)) if deed else None
