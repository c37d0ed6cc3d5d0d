"""What the history says about why a sample is not where it should be."""

from collections.abc import Callable, Iterable, Iterator

from lastrites.contract.sample import Sample
from lastrites.contract.samples import Samples
from lastrites.facts import status
from lastrites.facts.failures import Failure
from lastrites.facts.refusals import standing_refusals
from lastrites.history.conditions import Fact
from lastrites.history.entries import Write
from lastrites.history.history import History
from lastrites.kube.kinds import POD, Json, dig
from lastrites.results.outside import troubles

_MOST_PODS, _LONGEST_QUOTE = 3, 700


def causes(
    samples: Samples, about: Iterable[Sample], failures: Callable[[Sample, int], list[Failure]]
) -> list[Fact]:
    history, facts = samples.cluster.history, list(_refusals(samples))
    moments, is_a_canary = [], False
    for sample in about:
        if not (last := sample.last_revision).deleted:
            facts += [Fact(f"{sample} reports {each}", last.index) for each in status.failures(last.object)]
        is_a_canary |= last.canary
        since = deletion.index if (deletion := sample.deletion) else sample.since
        moments.append(since if deletion and sample.undisturbed else 0)  # what it was ready with is no cause
        said = [each for each in failures(sample, since) if not isinstance(each.last, Write)]
        facts += map(
            quote, sorted(said, key=lambda each: (each.is_about_the_sample, len(each.signs) > 1))[-1:]
        )
    return [*facts, *troubles(history, min(moments, default=0)), *_pending_pods(history, is_a_canary)]


def quote(failure: Failure) -> Fact:
    times = f"{len(failure.signs)} times" if failure.signs[1:] else "once"
    index = failure.last.index if failure.last.index >= 0 else None
    return Fact(f"{times}, {str(failure.last)[:_LONGEST_QUOTE]}", index)


def _refusals(samples: Samples) -> Iterator[Fact]:
    refusals = standing_refusals(samples.cluster.history, samples.actors)
    for write in [each.last for each in refusals if not each.is_ours][-1:]:
        yield Fact(f"the last refused write: {write}", write.index)
    for write in [each.last for each in refusals if each.is_ours][-1:]:
        yield Fact(f"refused by lastrites itself, and not repeated with success: {write}", write.index)


def _warnings(history: History, uid: str) -> list[Json]:
    events = (each.object for each in history.latest() if each.key.is_event)
    return [it for it in events if it.get("type") == "Warning" and dig(it, "involvedObject", "uid") == uid]


def _pending_pods(history: History, canaries_too: bool) -> Iterator[Fact]:
    pods = [each for each in history.latest() if (each.key.group, each.key.kind) == (POD.group, POD.name)]
    pending = [each for each in pods if not each.deleted and dig(each.object, "status", "phase") == "Pending"]
    for pod in [each for each in pending if canaries_too or not each.canary][:_MOST_PODS]:
        said = [each.get("message") for each in dig(pod.object, "status", "conditions") or []]
        unplaced = "" if dig(pod.object, "spec", "nodeName") else "no Node has been given it"
        said += [each.get("message") for each in _warnings(history, pod.uid)][-1:]
        reason = next(filter(None, said), unplaced)
        yield Fact(f"{pod.key} is Pending" + (f": {reason}" if reason else ""), pod.index)
