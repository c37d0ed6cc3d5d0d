"""What was deleted only after the finalizer that stood for it had gone."""

from collections.abc import Sequence

from lastrites.facts.entries import Life
from lastrites.facts.objects import controller_finalizers, is_live, owner_uids, version
from lastrites.facts.outside import late_request
from lastrites.facts.ownership import Ownership
from lastrites.facts.problems import Problem
from lastrites.history.entries import Call, Key, Revision
from lastrites.history.history import History
from lastrites.kube.kinds import ENDPOINTS, NAMESPACE
from lastrites.names import OUTSIDE


def deleted_late(history: History, ownership: Ownership, samples: Sequence[Life]) -> list[Problem]:
    """Of several samples, the last to lose its finalizer counts, as they may share a dependent."""
    lives = {each: [it for it in history.revisions(each.key) if it.uid == each.uid] for each in samples}
    releases = [release for each in lives.values() if (release := _release(each))]
    if len(releases) < len(samples):
        return []
    released, late = max(releases, key=version), []
    for sample, own in lives.items():
        keys, deletion = ownership.dependents(sample.key), next(each for each in own if not is_live(each))
        late += _late_outside(history, sample.key, keys, late_request(history, deletion, released))
        for key in (each for each in keys if each.cluster != OUTSIDE):
            revisions = history.revisions(key)
            before = [each for each in revisions if _precedes(each, released)]
            is_for_clean_up = not (before and _precedes(before[0], deletion))
            if is_for_clean_up or not is_live(before[-1]):
                continue
            if not _goes_by_itself(history, before[-1], [sample.key, *keys], released):
                shown = next((each for each in revisions[len(before) :] if not is_live(each)), revisions[-1])
                late.append(Problem("late", key, (shown,), sample=sample.key))
    return late


def _late_outside(history: History, sample: Key, keys: Sequence[Key], request: Call | None) -> list[Problem]:
    """What was still there when the request came, and has gone since."""
    if not request:
        return []
    then = (history.revision_at(key, request.index) for key in keys if key.cluster == OUTSIDE)
    gone = (each.key for each in then if each and is_live(each) and history.revisions(each.key)[-1].deleted)
    return [Problem("late", key, (request,), sample=sample) for key in gone]


def _release(revisions: Sequence[Revision]) -> Revision | None:
    """The one in which the controller's last finalizer went, if there was one."""
    held = [
        at for at, each in enumerate(revisions) if not each.deleted and controller_finalizers(each.object)
    ]
    return revisions[held[-1] + 1] if held and held[-1] + 1 < len(revisions) else None


def _precedes(one: Revision, other: Revision) -> bool:
    """Only one cluster's revisions have versions that can be compared."""
    is_comparable = one.key.cluster == other.key.cluster
    return version(one) < version(other) if is_comparable else one.index < other.index


def _goes_by_itself(history: History, revision: Revision, family: Sequence[Key], released: Revision) -> bool:
    """With an owner that the garbage collector follows, with its namespace, or with its Service."""
    key = revision.key
    owners = {
        it.uid for each in family if each.namespace in ("", key.namespace) for it in history.revisions(each)
    }
    home = history.revisions(Key(key.cluster, "", NAMESPACE.name, "", key.namespace))
    emptied = any(not is_live(each) and _precedes(each, released) for each in home)
    is_a_services = (key.group, key.kind) == (ENDPOINTS.group, ENDPOINTS.name)
    return emptied or is_a_services or not owners.isdisjoint(owner_uids(revision.object))
