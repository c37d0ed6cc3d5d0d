"""What the history says about why a sample is not where it should be."""

from collections.abc import Collection, Iterable, Iterator

from lastrites.contract import readiness
from lastrites.history.conditions import Fact
from lastrites.history.entries import ROUTINE_REFUSALS, Key, Write
from lastrites.history.history import History
from lastrites.kube.kinds import POD, dig
from lastrites.proxy.server import FENCED

_MOST_PODS = 3


def causes(history: History, actors: Collection[str], samples: Iterable[Key]) -> list[Fact]:
    return [*_refusals(history, actors), *_failing_conditions(history, samples), *_pending_pods(history)]


def open_refusals(history: History, actors: Collection[str], since: int = 0) -> list[Write]:
    """The writes that were refused when they were last tried, the latest last."""
    last: dict[object, Write] = {}
    for each in history.entries[since:]:
        if isinstance(each, Write) and each.actor in actors and not each.canary and each.resource != "events":
            target = each.verb, each.key, each.subresource
            last.pop(target, None)
            last[target] = each
    return [each for each in last.values() if each.refused and each.code not in ROUTINE_REFUSALS]


def _refusals(history: History, actors: Collection[str]) -> Iterator[Fact]:
    refusals = open_refusals(history, actors)
    ours = [each for each in refusals if each.fault == "fail" or each.message == FENCED]
    for write in [each for each in refusals if each not in ours][-1:]:
        yield Fact(f"the last refused write: {write}", write.index)
    for write in ours[-1:]:
        yield Fact(f"refused by lastrites itself, and not repeated with success: {write}", write.index)


def _failing_conditions(history: History, samples: Iterable[Key]) -> Iterator[Fact]:
    for key in samples:
        if (revision := history.revision_at(key, history.now)) and not revision.deleted:
            for condition in readiness.failing(revision.object):
                yield Fact(f"{key} reports {condition}", revision.index)


def _pending_pods(history: History) -> Iterator[Fact]:
    pods = [each for each in history.latest() if (each.key.group, each.key.kind) == (POD.group, POD.name)]
    pending = [each for each in pods if not each.deleted and dig(each.object, "status", "phase") == "Pending"]
    for pod in [each for each in pending if not each.canary][:_MOST_PODS]:
        said = [each.get("message") for each in dig(pod.object, "status", "conditions") or []]
        unplaced = "" if dig(pod.object, "spec", "nodeName") else "no Node has been given it"
        reason = next(filter(None, said), unplaced)
        yield Fact(f"{pod.key} is Pending" + (f": {reason}" if reason else ""), pod.index)
