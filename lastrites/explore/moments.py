"""The moments of a run to which a controller can be rewound."""

from itertools import pairwise

from lastrites.explore.state import takes_part
from lastrites.facts.objects import is_terminating
from lastrites.history.entries import Revision
from lastrites.history.history import History


def moments(history: History, cluster: str, kind: str, moment: str) -> list[Revision]:
    """In order: each object's first revision as `terminating`, or its last before a change of `spec`."""
    found = []
    for last in history.latest():
        if (last.key.cluster, last.key.kind) == (cluster, kind) and takes_part(last):
            for before, after in pairwise(history.revisions(last.key)):
                if before.deleted or after.deleted or is_terminating(before):
                    continue
                if moment == "terminating" and is_terminating(after):
                    found.append(after)
                elif moment == "spec" and _is_respecified(before, after):
                    found.append(before)
    return sorted(found, key=lambda each: each.index)


def _is_respecified(before: Revision, after: Revision) -> bool:
    """Not by binding a Pod, which changes its spec and not its generation."""
    same_generation = before.metadata.get("generation", 0) == after.metadata.get("generation")
    return spec_of(before) != spec_of(after) and not same_generation


def spec_of(revision: Revision) -> object:
    return revision.object.get("spec", revision.object.get("data"))
