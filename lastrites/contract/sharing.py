"""Is what a sample left a leak, or was it made once for all samples? Only an experiment can tell.

A canary, which is a copy of the sample under another name, lives and is deleted undisturbed.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from lastrites import timeouts
from lastrites.contract.glimpses import Glimpses
from lastrites.contract.readiness import Readiness
from lastrites.contract.reconciles import Reconciles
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
from lastrites.names import OUTSIDE
from lastrites.scenario.liveness import Unsettled
from lastrites.scenario.objects import Object

_WEBHOOK_IS_DOWN = 500


class Sharing:
    def __init__(self, samples: Samples, readiness: Readiness, reconciles: Reconciles) -> None:
        self._reconciles = reconciles
        self._samples, self._readiness, self._run = samples, readiness, samples.cluster.run
        self._history, self._ownership = self._run.history, samples.ownership
        self._compared: set[Key] = set()
        self._glimpses = Glimpses(samples)
        self._canaries: list[entries.Life] = []
        self._twins: dict[Key, Sample] = {}  # the canary with which each sample was compared
        self._condemned: list[Problem] = []  # leaks unless excused, though an experiment has removed them

    def left_by(self, sample: Sample) -> list[Problem]:
        left = {each.key: each for each in (*sample.left_at(self._history.now), *self._condemned)}
        return [
            each
            for each in left.values()
            if each.sample == sample.key and each.key not in self._ownership.shared
        ]

    @property
    def has_shown_a_leak(self) -> bool:
        return any(each.key not in self._ownership.shared for each in self._condemned)

    def undecided(self, left: list[Problem], obstacle: str) -> set[Key]:
        """What only a canary could have judged. What is named as the canary's obstacle is a leak."""
        named, is_certain = set(re.findall(r"[\w.-]*\w", obstacle)), self._ownership.is_certain
        leaks = (each for each in left if each.name == "leaked" and each.key.name not in named)
        return {each.key for each in leaks if each.sample and not is_certain(each.key, each.sample)}

    def entries_left_by(self, sample: Sample, life: entries.Life) -> list[Problem]:
        """In what all samples share, or in anything else that the subject has changed for this one."""
        now, look = self._glimpses.take(), self._glimpses.look
        later = (each.began for each in self._canaries if each.began > sample.last_revision.index)
        life = life._replace(ended=next(later, now))
        changed = entries.changed_for(self._glimpses.changes(), life, look)
        keeps, ownership = self._run.subject.keeps, self._ownership
        suspects = [key for key in changed if key.kind not in keeps and not ownership.is_a_samples(key)]
        if suspects and not self._canaries and self.can_create(sample.template):
            with self.canary(sample.template):
                pass
        found = (entries.left_in(look, key, life, other) for other in self._canaries[:1] for key in suspects)
        return list(filter(None, found))

    def may_all_be_shared(self, *, compared: bool = False) -> bool:
        """Every sample has gone, something is left, and nothing of that is known to be a sample's own."""
        left = [(each, sample) for sample in self._samples.all for each in self._left_at_the_top(sample)]
        return (
            bool(left)
            and not self.has_shown_a_leak
            and all(each.last_revision.deleted for each in self._samples.all)
            and all(self._is_in_doubt(each, sample) for each, sample in left)
            and (compared or any(each.key not in self._compared for each, _ in left))
        )

    def sift(self, stopped: Callable[[], AbstractContextManager[object]]) -> None:
        """Time is up, and some leaks are certain. What is shared must not be accused with them."""
        samples = self._samples.all
        doubts = {each.key for sample in samples for each in self._in_doubt(sample)} - self._compared
        if doubts and all(each.last_revision.deleted for each in samples):
            for sample in samples:  # now, as a canary's deletion may take them along
                left = sample.left_at(self._history.now)
                self._condemned += [each for each in left if self._ownership.is_certain(each.key, sample.key)]
            self.compare()
            self.remove_and_compare(stopped)

    def compare(self) -> None:
        """Shared is what a second sample gets none of for itself, and what that one's deletion leaves too."""
        self._await_late_work()
        for sample in self._samples.all:
            left = self._in_doubt(sample)
            is_new = not self._compared >= {each.key for each in left}
            self._compared |= {each.key for each in left}
            ready_at, template = sample.undisturbed or (0, sample.template)
            if not (is_new and self.can_create(template)):
                continue
            had = {each.key for each in sample.dependents_at(ready_at)}
            with self.canary(template) as canary:
                got = [each.key for each in canary.dependents_at(self._history.now)]
                left = list(filter(self._is_still_there, left))
            self._await_late_work()
            self._condemn(sample, [each for each in left if not self._is_still_there(each)])
            early = [each for each in left if each.key in had and self._is_still_there(each)]
            # What those own was counted among what it had, so it must be among what stays.
            stay = (each.key for each in self._left(sample) if self._is_in_doubt(each, sample))
            made_once = _kinds(had) - _kinds(got)
            suspect = _kinds(had.intersection(stay)) - made_once
            suspect += _kinds(each.key for each in self._in_doubt(canary))
            self._excuse(each for each in early if each.key.of_its_kind not in suspect)
            self._twins[sample.key] = canary

    def remove_and_compare(self, stopped: Callable[[], AbstractContextManager[object]]) -> None:
        """For what that leaves open: shared is what the next sample needs again once it has been removed."""
        for sample in self._samples.all:
            left, twin = self._left_at_the_top(sample), self._twins.get(sample.key)
            # So many of each kind are certainly leaks, as the canary left its own.
            leaks = _kinds(each.key for each in self._left_at_the_top(twin)) if twin else _kinds(())
            open_kinds = _kinds(each.key for each in left) - leaks
            doubtful = [
                each
                for each in self._in_doubt(sample)
                if each.key.of_its_kind in open_kinds and each.key.cluster == sample.key.cluster
            ]
            if not (doubtful and self.can_create(sample.template)):
                continue
            self._condemn(sample, doubtful)
            self._remove(doubtful, stopped)
            restarted = self._history.seconds
            with self.canary(sample.template):
                pass
            self._await_late_work()
            self._await_timers(doubtful, restarted)
            back = [each for each in doubtful if is_live(self._history.revisions(each.key)[-1])]
            needed = _kinds(each.key for each in back)
            self._excuse(
                each for each in back if needed[each.key.of_its_kind] <= open_kinds[each.key.of_its_kind]
            )

    @contextmanager
    def canary(self, template: Template) -> Iterator[Sample]:
        """It is ready within the block, and deleted after. How it goes is not judged."""
        run, name, began = self._run, self._run.subject.name, self._glimpses.take()
        try:
            canary = self._samples.submit(run.liveness.canary_name(), template, again=True)
        except Refused as refusal:
            raise Unsettled(f"{name} cannot be sent a canary: {refusal}") from None
        # What bears a canary's name breaks no silence, so the silence must be counted from here.
        self._history.record(Note(f"{name} is sent a canary"))
        (self._readiness.await_ready if template.can_be_ready else self._readiness.await_a_try)(canary)
        ready_at = self._glimpses.take()
        yield canary
        with tolerating(404):
            canary.delete()
        run.waiter.until_true(canary.gone, timeouts.scaled(run.subject.timeout_seconds))
        self._history.act(Note(f"{name} has answered a canary"))
        run.liveness.await_quiet()
        self._canaries.append(canary.life._replace(began=began, ready=ready_at, ended=self._glimpses.take()))

    def can_create(self, template: Template) -> bool:
        namespace = self._samples.cluster.plane.api.get(NAMESPACE, template.namespace)
        return bool(dig(namespace, "status", "phase") == "Active")

    def _await_late_work(self) -> None:
        """With no finalizer, nothing shows when a controller has dealt with a deletion."""
        is_shown = any(each.had_a_finalizer for each in self._samples.all)
        self._reconciles.await_idle(None if is_shown else self._run.liveness.retry_seconds)

    def _await_timers(self, removed: list[Revision], restarted: float) -> None:
        """What a timer made some time after the subject's start, it makes as long after a restart."""
        history = self._history
        delay = max(history.revisions(each.key)[0].seconds for each in removed)
        self._run.waiter.until(
            lambda: all(is_live(history.revisions(each.key)[-1]) for each in removed),
            restarted + delay + self._run.liveness.retry_seconds - history.seconds,
        )

    def _left(self, sample: Sample) -> list[Revision]:
        return [self._history.revisions(each.key)[-1] for each in sample.left_at(self._history.now)]

    def _left_at_the_top(self, sample: Sample) -> list[Revision]:
        """What one of these owns shares its fate."""
        left = self._left(sample)
        uids = {each.uid for each in left}
        return [each for each in left if uids.isdisjoint(owner_uids(each.object))]

    def _in_doubt(self, sample: Sample) -> list[Revision]:
        return [each for each in self._left_at_the_top(sample) if self._is_in_doubt(each, sample)]

    def _is_in_doubt(self, left: Revision, sample: Sample) -> bool:
        return is_live(left) and not self._ownership.is_certain(left.key, sample.key)

    def _is_still_there(self, then: Revision) -> bool:
        now = self._history.revisions(then.key)[-1]
        return is_live(now) and now.uid == then.uid

    def _excuse(self, shared: Iterable[Revision]) -> None:
        present = [
            each for each in self._history.latest() if not each.deleted and each.key.cluster != OUTSIDE
        ]
        self._ownership.shared |= {member.key for each in shared for member in family(each, present)}

    def _condemn(self, sample: Sample, leaks: list[Revision]) -> None:
        self._condemned += [Problem("leaked", each.key, (each,), sample=sample.key) for each in leaks]

    def _remove(self, left: list[Revision], stopped: Callable[[], AbstractContextManager[object]]) -> None:
        """With a restart, as the subject may remember that it has made them."""
        self._history.record(Note("what was left is removed, to see whether the next sample needs it"))
        with stopped(), tolerating(_WEBHOOK_IS_DOWN):
            self._delete(left)
            return
        self._delete(list(filter(self._is_still_there, left)))
        with stopped():
            pass

    def _delete(self, left: list[Revision]) -> None:
        for each in (Object.at(self._samples.cluster, each) for each in left):
            with tolerating(404):
                each.delete()
            each.strip_finalizers()
            self._run.waiter.until_true(each.gone, timeouts.scaled(timeouts.CLEAN_UP))


def _kinds(keys: Iterable[Key]) -> Counter[Key]:
    return Counter(each.of_its_kind for each in keys)
