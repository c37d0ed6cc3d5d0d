"""Is what a sample left a leak, or was it made once for all samples? Only an experiment can tell.

A canary, which is a copy of the sample under another name, lives and is deleted undisturbed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from lastrites import timeouts
from lastrites.contract.readiness import Readiness
from lastrites.contract.sample import Sample
from lastrites.contract.samples import Samples
from lastrites.contract.template import Template
from lastrites.facts import entries
from lastrites.facts.objects import is_live, owner_uids
from lastrites.facts.ownership import family
from lastrites.facts.problems import Problem
from lastrites.history.entries import Key, Note, Revision
from lastrites.kube.api import Refused, tolerating
from lastrites.kube.kinds import NAMESPACE, dig
from lastrites.scenario.liveness import Unsettled
from lastrites.scenario.objects import Object


class Sharing:
    def __init__(self, samples: Samples, readiness: Readiness) -> None:
        self._samples, self._readiness, self._run = samples, readiness, samples.cluster.run
        self._history, self._ownership = self._run.history, samples.ownership
        self._compared: set[Key] = set()
        self._last_canary: entries.Life | None = None
        self._leaks: dict[Key, list[Problem]] = {}  # those that an experiment has since removed

    def left_by(self, sample: Sample) -> list[Problem]:
        return [*self._leaks.get(sample.key, []), *sample.left_at(self._history.now)]

    @property
    def has_shown_a_leak(self) -> bool:
        return bool(self._leaks)

    def entries_left_by(self, sample: Sample, life: entries.Life) -> list[Problem]:
        """In what all samples share, or in anything else that the subject has changed for this one."""
        keeps, ownership = self._run.subject.keeps, self._ownership
        changed = entries.changed_for(self._history, self._samples.actors, life)
        suspects = [key for key in changed if key.kind not in keeps and not ownership.is_a_samples(key)]
        if suspects and not self._last_canary and self.can_create(sample.template):
            with self.canary(sample.template):
                pass
        if not (canary := self._last_canary):
            return []
        found = (entries.left_in(self._history, key, life, canary) for key in suspects)
        return list(filter(None, found))

    def may_all_be_shared(self, *, compared: bool = False) -> bool:
        """Every sample has gone, something is left, and nothing of that is known to be a sample's own."""
        left = [(each, sample) for sample in self._samples.all for each in self._left_at_the_top(sample)]
        return (
            bool(left)
            and not self._leaks
            and all(each.last_revision.deleted for each in self._samples.all)
            and all(is_live(each) and not self._ownership.is_certain(each.key, it.key) for each, it in left)
            and (compared or any(each.key not in self._compared for each, _ in left))
        )

    def compare(self) -> None:
        """Shared is what a second sample gets none of for itself, and what that one's deletion leaves too."""
        for sample in self._samples.all:
            left = self._left_at_the_top(sample)
            if self._compared >= {each.key for each in left}:
                continue
            self._compared |= {each.key for each in left}
            if not (sample.undisturbed and self.can_create(sample.template)):
                continue
            ready_at, template = sample.undisturbed
            had = [each.key for each in sample.dependents_at(ready_at)]
            with self.canary(template) as canary:
                got = [each.key for each in canary.dependents_at(self._history.now)]
                left = [each for each in left if self._is_still_there(each)]
            self._condemn(sample, [each for each in left if not self._is_still_there(each)])
            early = [each for each in left if each.key in had and self._is_still_there(each)]
            made_once = _kinds(had) - _kinds(got)
            needed = _kinds(each.key for each in early)
            self._excuse(each for each in early if needed[each.key[:3]] <= made_once[each.key[:3]])

    def remove_and_compare(self, stopped: Callable[[], AbstractContextManager[object]]) -> None:
        """For what that leaves open: shared is what the next sample needs again once it has been removed."""
        for sample in self._samples.all:
            left = [each for each in self._left_at_the_top(sample) if each.key.cluster == sample.key.cluster]
            if left and self.can_create(sample.template):
                problems = sample.left_at(self._history.now)
                with stopped():  # it may remember that it has made them
                    self._remove(left)
                with self.canary(sample.template):
                    pass
                self._excuse(each for each in left if is_live(self._history.revisions(each.key)[-1]))
                if removed := {each.key for each in left} - self._ownership.shared:
                    self._leaks[sample.key] = [each for each in problems if each.key in removed]

    @contextmanager
    def canary(self, template: Template) -> Iterator[Sample]:
        """It is ready within the block, and deleted after. How it goes is not judged."""
        run, name = self._run, self._run.subject.name
        try:
            canary = self._samples.submit(run.liveness.canary_name(), template, again=True)
        except Refused as refusal:
            raise Unsettled(f"{name} cannot be sent a canary: {refusal}") from None
        # What bears a canary's name breaks no silence, so the silence must be counted from here.
        self._history.record(Note(f"{name} is sent a canary"))
        (self._readiness.await_ready if template.can_be_ready else self._readiness.await_a_try)(canary)
        ready_at = self._history.now
        yield canary
        with tolerating(404):
            canary.delete()
        run.waiter.until_true(canary.gone, timeouts.scaled(run.subject.timeout_seconds))
        self._history.act(Note(f"{name} has answered a canary"))
        run.liveness.await_quiet()
        self._last_canary = canary.life._replace(ready=ready_at)

    def can_create(self, template: Template) -> bool:
        namespace = self._samples.cluster.plane.api.get(NAMESPACE, template.namespace)
        return bool(dig(namespace, "status", "phase") == "Active")

    def _left_at_the_top(self, sample: Sample) -> list[Revision]:
        """What one of these owns shares its fate."""
        left = [self._history.revisions(each.key)[-1] for each in sample.left_at(self._history.now)]
        uids = {each.uid for each in left}
        return [each for each in left if uids.isdisjoint(owner_uids(each.object))]

    def _is_still_there(self, then: Revision) -> bool:
        now = self._history.revisions(then.key)[-1]
        return is_live(now) and now.uid == then.uid

    def _excuse(self, shared: Iterable[Revision]) -> None:
        present = [each for each in self._history.latest() if not each.deleted]
        self._ownership.shared |= {member.key for each in shared for member in family(each, present)}

    def _condemn(self, sample: Sample, leaks: list[Revision]) -> None:
        if leaks:
            self._leaks[sample.key] = [
                Problem("leaked", each.key, (each,), sample=sample.key) for each in leaks
            ]

    def _remove(self, left: list[Revision]) -> None:
        self._history.record(Note("what was left is removed, to see whether the next sample needs it"))
        for each in (Object.at(self._samples.cluster, each) for each in left):
            with tolerating(404):
                each.delete()
            each.strip_finalizers()
            self._run.waiter.until_true(each.gone, timeouts.scaled(timeouts.CLEAN_UP))


def _kinds(keys: Iterable[Key]) -> Counter[object]:
    return Counter(each[:3] for each in keys)
