"""When a sample has come to work. Until then its deletion would prove nothing, and silence is no proof."""

import shlex
from contextlib import suppress

from lastrites import timeouts
from lastrites.contract.causes import causes, quote
from lastrites.contract.reconciles import Reconciles
from lastrites.contract.sample import Sample, state_of
from lastrites.contract.samples import Samples
from lastrites.deploy.installation import Installation
from lastrites.facts.failures import Failure, failures, harmless_errors, last_progress, pattern
from lastrites.facts.metrics import reconcile_errors
from lastrites.facts.objects import controller_finalizers
from lastrites.facts.ownership import creates
from lastrites.facts.status import conditions, health, is_a_failure, phase_fields
from lastrites.history.conditions import Condition, occurred
from lastrites.history.entries import Entry, Log, Revision, Write
from lastrites.kube.api import tolerating
from lastrites.kube.discovery import FAILURES, Discovery
from lastrites.kube.kinds import POD, Json, dig
from lastrites.names import NUDGE
from lastrites.scenario.liveness import Unsettled

_LATE = 0.6  # the last part of a wait


class NotReady(Unsettled):
    """The sample never worked."""


class Readiness:
    def __init__(self, samples: Samples, installation: Installation, reconciles: Reconciles) -> None:
        self.has_served = False
        self._samples, self._installation, self._run = samples, installation, samples.cluster.run
        self._history, self._reconciles = self._run.history, reconciles
        self._noise: set[str] = set()
        self._counts: dict[str, float] = {}
        self._counted_at = 0
        self._rises: list[Log] = []

    def acted_on(self, sample: Sample, since: int | None = None) -> Condition:
        """The controller has changed it, or made something for it."""
        samples, first = self._samples, sample.revisions[0]

        def wrote(entry: Entry) -> bool:
            if not isinstance(entry, Write) or entry.actor not in samples.actors or entry.refused:
                return False
            if sample.name in entry.name:
                return entry.resource != "events" and entry.verb != "delete"
            is_new = creates(entry) and not entry.key.is_lease
            return is_new and entry.key in samples.ownership.dependents(sample.key)

        def shows(entry: Entry) -> bool:
            """Of an installed controller, and of what is outside, only the effects are seen."""
            if not isinstance(entry, Revision) or entry.deleted:
                return False
            if self._run.build.programs and entry.key.cluster == sample.key.cluster:
                return False
            if entry.uid == sample.uid:
                return _marks(entry.object) != _marks(first.object)
            return entry.key in samples.ownership.dependents(sample.key)

        claim = f"{self._run.subject.name} has reconciled {sample}"
        start = sample.since if since is None else since
        return occurred(
            self._history, claim, lambda it: wrote(it) or shows(it), since=start, about=sample.key
        )

    def says_ready(self, sample: Sample) -> Condition:
        """As declared, or else its status does not say otherwise."""
        if declared := self._run.subject.reconciled:
            return declared(sample)
        return sample.where("is ready", lambda found: health(found) in ("ready", None), state_of)

    def ignore_errors_so_far(self) -> None:
        """What it logs with no sample there says nothing of one that it acts on."""
        self._noise = {pattern(each) for each in self._history.entries[:] if isinstance(each, Log)}
        self._read_metrics()

    def failures(self, sample: Sample, since: int) -> list[Failure]:
        began = self._history.entries[since - 1].seconds
        rises = [each for each in self._rises if each.seconds > began]
        found = failures(self._history, self._samples.actors, sample.key, since, rises)
        return [
            each for each in found if not (isinstance(each.last, Log) and pattern(each.last) in self._noise)
        ]

    def await_ready(self, sample: Sample, seconds: float | None = None) -> None:
        """Raise NotReady unless the sample comes to work."""
        with self._history.claims.aside():
            self._await_ready(sample, timeouts.scaled(seconds or self._run.subject.timeout_seconds))
        self._history.cursor = self._history.now

    def await_a_try(self, sample: Sample) -> None:
        """For one that need not become ready: the controller has done what it will."""
        run, acted = self._run, self.acted_on(sample)
        run.waiter.until_true(acted, run.liveness.retry_seconds)
        self._reconciles.await_a_lull()

    def refuse_a_verdict_if_it_never_ran(self) -> None:
        """Admission may have added the finalizer, for a controller whose start is still failing."""
        samples, now = self._samples.all, self._history.now
        has_run = any(
            self.acted_on(each).holds(now)
            or any(it.is_about_the_sample for it in self.failures(each, each.since))
            for each in samples
        )
        if not has_run and (said := self._error_since_its_start(samples[0])):
            self.has_served = False
            raise NotReady(
                f"{self._run.subject.name} wrote nothing for the sample, and may not be at work\n{said}"
            )

    def watch_what_it_has_made(self) -> None:
        """An installed controller does not write through the proxy, so its kinds must be searched for."""
        cluster = self._samples.cluster
        for kind in () if self._run.build.programs else Discovery(cluster.plane.api).stored_kinds:
            with suppress(*FAILURES):
                if any(map(cluster.recorder.owns, cluster.plane.api.stream(kind, cluster.namespace))):
                    cluster.watch(kind)

    def _await_ready(self, sample: Sample, patience: float) -> None:
        run, history = self._run, self._history
        acted, ready, retry = self.acted_on(sample), self.says_ready(sample), run.liveness.retry_seconds
        deadline = run.waiter.clock() + patience

        def seems_ready() -> bool:
            expected = (
                acted.holds(history.now) or run.subject.reconciled or controller_finalizers(sample.latest)
            )
            return bool(expected) and ready.holds(history.now)

        def has_finished() -> bool:
            """With no write or no status to go by, only a long silence tells."""
            is_told = self._tells(sample) and acted.holds(history.now)
            return seems_ready() and (is_told or run.liveness.is_quiet(retry))

        if not run.build.programs and not run.waiter.until(has_finished, retry):
            self.watch_what_it_has_made()
        failure = None
        while run.waiter.until(has_finished, deadline - run.waiter.clock()) or seems_ready():
            is_busy = self._reconciles.await_a_lull()
            failure = self._await_recovery(sample, deadline) if seems_ready() else None
            hangs = is_busy and not self._tells(sample) and self._reconciles.long_one()
            if seems_ready() and not (failure or hangs):
                self.has_served = True
                if not acted.holds(history.now):
                    run.remarks.warn(f"{run.subject.name} wrote nothing for the sample before it was deleted")
                return self.watch_what_it_has_made()
            if run.waiter.clock() >= deadline:
                break
        raise NotReady(self._why_not(sample, patience, failure))

    def _tells(self, sample: Sample) -> bool:
        return bool(self._run.subject.reconciled) or health(sample.latest) is not None

    def _last_progress(self, sample: Sample) -> float:
        return last_progress(self._history, self._samples.actors, sample.key, sample.since)

    def _await_recovery(self, sample: Sample, deadline: float) -> Failure | None:
        """The failure that goes on, if any. Where `reconciled` is declared, that has the last word."""
        run, history, retry = self._run, self._history, self._run.liveness.retry_seconds
        nudged_at: float | None = None
        if run.liveness.is_compared and run.faults.injected:
            return None  # errors are to be expected, and the explorer judges what comes of them

        def standing() -> list[Failure]:
            """A status that says ready outweighs all but an error about the sample that keeps coming."""
            progress = self._last_progress(sample)
            found = [each for each in self.failures(sample, sample.since) if each.last.seconds > progress]
            if self._tells(sample):
                progress = sample.last_revision.seconds
                found = [each for each in found if each.is_about_the_sample]
                return [each for each in found if each.last.seconds > progress or len(each.signs) > 2]
            return found

        def goes_on(failure: Failure) -> bool:
            came_again = nudged_at is not None and failure.last.seconds > nudged_at
            is_proven = failure.is_admitted or failure.may_be_muted or came_again
            return history.seconds < failure.next_due(retry) or (is_proven and not self._tells(sample))

        # A canary lives beside objects that may be failing, and need only show that the controller works.
        while not (run.subject.reconciled or (sample.last_revision.canary and self._tells(sample))):
            self._read_metrics(sample.kind.name, sample.since)
            if going_on := list(filter(goes_on, found := standing())):
                if run.waiter.clock() >= deadline:
                    return going_on[-1]
            elif found and nudged_at is None and not (self._tells(sample) or run.liveness.is_compared):
                nudged_at = history.seconds  # a harmless error does not come again with the next reconcile
                with tolerating(400, 403, 422):
                    sample.annotate(NUDGE, "ready")
            else:
                break
            run.waiter.until(lambda: False, run.liveness.quiet_seconds)
        return None

    def _error_since_its_start(self, sample: Sample) -> str:
        """It is about no sample, but all that there is to tell why the controller does nothing."""
        logged = (
            it
            for it in failures(self._history, self._samples.actors, sample.key, 0)
            if isinstance(it.last, Log)
        )
        return "".join(
            f"found: {quote(it).text}" for it in sorted(logged, key=lambda it: len(it.signs) > 1)[-1:]
        )

    def _read_metrics(self, kind: str = "", sample_came: int = 0) -> None:
        since, self._counted_at = self._counted_at, self._history.now
        meanwhile = self._history.entries[since : self._counted_at]
        for controller in self._installation.controllers.values():
            counts = reconcile_errors(controller.metrics(), kind)
            rises = {series: count - self._counts.get(series, 0) for series, count in counts.items()}
            harmless = harmless_errors(meanwhile, controller.name, sample_came)
            self._counts |= counts
            if kind and sum(each for each in rises.values() if each > 0) > harmless:
                series = max(rises, key=rises.__getitem__)
                self._rises.append(Log(controller.name, f"{series} {counts[series]:g}, among its metrics"))
                self._rises[-1].seconds = self._history.seconds

    def _why_not(self, sample: Sample, patience: float, failure: Failure | None) -> str:
        now, name = self._history.now, self._run.subject.name
        facts = [*self.says_ready(sample).facts(now), *causes(self._samples, [sample], self.failures)]
        lines = [
            f"the sample never became ready, so its deletion would prove nothing (waited {patience:g} s)",
            *dict.fromkeys(f"found: {each.text}" for each in facts),
        ]
        if (ago := self._history.seconds - self._last_progress(sample)) < patience * _LATE:
            lines.append(f"{name} took a new step {ago:.0f} s ago. If it needs longer, raise timeout-seconds")
        if failure:
            lines += [f"it keeps failing: {failure.last}"] * (str(failure.last) not in "".join(lines))
            lines.append("If that failure is harmless, say when a sample is ready with `reconciled`")
        elif not self._tells(sample) and (lasted := self._reconciles.long_one()):
            lines.append(
                f"One reconcile has been waiting for {lasted:.0f} s. Answer it, raise timeout-seconds, "
                "or say when a sample is ready with `reconciled`"
            )
        elif not self.acted_on(sample).holds(now):
            if (said := self._error_since_its_start(sample)) and said not in lines:
                lines.append(said)
            lines.append(f"{name} wrote nothing for it. If that is right, declare `reconciled`")
        elif _may_await_its_images(sample.dependents_at(now)):
            met = (it for it in conditions(sample.latest).values() if it.is_true and it.is_good_if_true)
            tests = [f"condition={each.type}" for each in met]
            phases = phase_fields(sample.latest).items()
            tests += [f"status.{field}={phase}" for field, phase in phases if not is_a_failure(phase)]
            test = shlex.quote(next(iter(tests), "TEST"))
            lines.append(
                f"No image runs in its Pods. If it can get no further without, give --reconciled {test}"
            )
        return "\n".join(lines)


def _may_await_its_images(dependents: list[Revision]) -> bool:
    """A Pod that its Node cannot start is a better explanation."""
    pods = [each.object for each in dependents if each.key.kind == POD.name]
    placed = (each for each in pods if dig(each, "spec", "nodeName"))
    return bool(pods) and all(dig(each, "status", "phase") != "Pending" for each in placed)


def _marks(found: Json) -> list[object]:
    """What a controller leaves on an object that it has seen."""
    metadata = found["metadata"]
    annotations = {
        name: value for name, value in (metadata.get("annotations") or {}).items() if name != NUDGE
    }
    return [found.get("status"), metadata.get("finalizers"), metadata.get("labels"), annotations]
