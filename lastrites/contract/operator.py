"""What a scenario about a user's own controller works with."""

from contextlib import suppress

from lastrites import timeouts
from lastrites.contract import readiness
from lastrites.contract.causes import causes, open_refusals
from lastrites.contract.companions import Companions, rehearse
from lastrites.contract.lineage import Lineage
from lastrites.contract.sample import Sample, controller_finalizers
from lastrites.contract.template import at_work, filled, values_in
from lastrites.deploy.controller import Controller
from lastrites.deploy.installation import Installation
from lastrites.errors import BadInput
from lastrites.history.conditions import Condition, Fact
from lastrites.history.entries import Note
from lastrites.kube.api import Refused, tolerating
from lastrites.kube.discovery import FAILURES, Discovery
from lastrites.kube.kinds import NAMESPACE, Json, dig
from lastrites.kube.manifests import blaming
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.liveness import Unsettled


class NotReady(Unsettled):
    """The sample never worked, so its deletion would prove nothing."""


class Operator:
    """The running controller, its cluster, and the means to give it samples."""

    def __init__(self, cluster: Cluster) -> None:
        run = self._run = cluster.run
        self.name, self.cluster, self.timeout_seconds = run.subject.name, cluster, run.subject.timeout_seconds
        if not run.build.samples:
            raise BadInput(f"{self.name} has no sample, and the deletion contract needs one")
        *companions, self._manifest = run.build.samples
        self._installation = Installation.of(run)
        with blaming(self._manifest):
            self.kind = cluster.api.kind_of(self._manifest)
        self.controllers = list(self._installation.controllers.values()) or [Controller(self.name, run)]
        self.controller = self.controllers[0]
        self._actors = {each.name for each in self.controllers}
        self._lineage = Lineage(cluster.history, self._actors)
        self._companions = Companions(cluster, companions, self._lineage)
        self._samples: list[Sample] = []  # without the canaries
        self._has_served = False
        self._start()

    def create(self, name: str = "sample", **fields: Json) -> Sample:
        """A sample, once it is ready and the controller has settled. `spec=` replaces the file's spec."""
        sample = self.submit(name, **fields)
        with self._run.history.claims.aside():
            self._await_ready(sample)
        return sample

    def submit(self, name: str = "sample", **fields: Json) -> Sample:
        """The same, without waiting."""
        with self._run.history.claims.aside():
            return self._submit(self.cluster.unique(name), fields)

    def reconciled(self, sample: Sample) -> Condition:
        """The controller has acted on the sample, which is ready as declared or else by its status."""
        return self._acted_on(sample) & self._ready(sample)

    def _start(self) -> None:
        run, name = self._run, self.cluster.unique("sample")
        run.liveness.activity.has_heartbeats = True
        self._installation.start()
        self._companions.provide(name)
        rehearse(self.cluster, self._manifest, self._named(name))
        run.liveness.canaries.append(self._sign_of_life)
        run.remarks.causes, run.remarks.sample = self._causes, self._describe
        self._settle()  # what it does at its start, and for the companions, is done for no sample

    def _named(self, name: str) -> Json:
        manifest = at_work(filled(self._manifest, name=name, namespace=self.cluster.namespace))
        return manifest | {"metadata": manifest["metadata"] | {"name": name}}

    def _submit(self, name: str, fields: Json) -> Sample:
        self._samples.append(self._make(name, fields))
        return self._samples[-1]

    def _make(self, name: str, fields: Json) -> Sample:
        manifest = self._named(name) | filled(fields, name=name, namespace=self.cluster.namespace)
        self._companions.provide(name)
        self._companions.note_finalizers()
        self._lineage.expect(self.cluster.recorder.key(self.kind, name), values_in(manifest))
        since = self.cluster.history.now
        return Sample(self.cluster.create(manifest), since, self._lineage, self._run.subject.keeps)

    def _submit_again(self, name: str) -> Sample:
        """With new companions for any that have gone since the last sample."""
        self._companions.provide(self.cluster.unique(name), again=True)
        return self.submit(name)

    def _acted_on(self, sample: Sample) -> Condition:
        if self._run.build.programs:
            return sample._written_by(self.name, self._actors)
        return sample._changed(self.name)

    def _ready(self, sample: Sample) -> Condition:
        if declared := self._run.subject.reconciled:
            return declared(sample)
        return sample.where("is ready", lambda found: readiness.is_ready(found) is not False, readiness.state)

    def _await_ready(self, sample: Sample, seconds: float | None = None) -> None:
        """Raise NotReady unless the sample comes to work."""
        run, acted, ready = self._run, self._acted_on(sample), self._ready(sample)
        history, declared, retry = run.history, run.subject.reconciled, run.liveness.retry_seconds
        patience = timeouts.scaled(seconds or self.timeout_seconds)
        deadline = run.waiter.clock() + patience

        def is_plainly_ready() -> bool:
            told = declared or readiness.is_ready(sample.latest)
            return bool(told) and acted.holds(history.now) and ready.holds(history.now)

        def seems_ready() -> bool:
            """With no write or no status to go by, only a long silence tells that it has finished."""
            expected = acted.holds(history.now) or declared or controller_finalizers(sample.latest)
            if not (expected and ready.holds(history.now)):
                return False
            return not open_refusals(history, self._actors, sample._since)

        def done() -> bool:
            return is_plainly_ready() or (run.liveness.is_quiet(retry) and seems_ready())

        if not run.build.programs and not run.waiter.until(done, retry):
            self._watch_what_it_has_made()
        worked = run.waiter.until(done, deadline - run.waiter.clock()) or seems_ready()
        if not worked:
            raise NotReady(self._why_not_ready(sample, patience))
        self._has_served = True
        if not acted.holds(history.now):
            run.remarks.warn(f"{self.name} wrote nothing for the sample before it was deleted")
        self._settle()
        if not run.build.programs:
            self._watch_what_it_has_made()

    def _why_not_ready(self, sample: Sample, patience: float) -> str:
        now, ready = self._run.history.now, self._ready(sample)
        facts = [*ready.facts(now), *causes(self._run.history, self._actors, [sample.key])]
        lines = [
            f"the sample never became ready, so its deletion would prove nothing (waited {patience:g} s)",
            *(f"found: {each.text}" for each in facts),
        ]
        if not self._acted_on(sample).holds(now):
            lines.append(f"{self.name} wrote nothing for it. If that is right, declare `reconciled`")
        return "\n".join(lines)

    def _settle(self, window: float | None = None) -> None:
        """Wait for so long a silence. A controller that retries is never silent, so the wait has an end."""
        run = self._run
        window = window or run.liveness.quiet_seconds
        run.waiter.until(lambda: run.liveness.is_quiet(window), window + 2 * run.liveness.retry_seconds)
        run.clusters.catch_up()
        run.history.cursor = run.history.now

    def _sign_of_life(self, name: str) -> Condition:
        """A canary would share whatever the sample's spec names, so it never lives beside one at work."""
        run = self._run
        if not run.build.programs:
            self._watch_what_it_has_made()
        has_acted = any(self._acted_on(each).holds(run.history.now) for each in self._samples)
        if not (self._has_served or has_acted) and self._can_create():
            self._dismiss(self._send_canary(name))
        elif self._leaves_only_what_may_be_shared() and self._can_create():
            self._find_shared()
        else:
            self._settle(run.liveness.retry_seconds)
        return Condition(
            f"{self.name} is still ready",
            lambda moment: all(each.ready for each in self.controllers),
            lambda moment: [Fact(f"{each.name} is not ready") for each in self.controllers if not each.ready],
        )

    def _can_create(self) -> bool:
        namespace = self.cluster.plane.api.get(NAMESPACE, self.cluster.namespace)
        return not self.kind.namespaced or bool(dig(namespace, "status", "phase") == "Active")

    def _leaves_only_what_may_be_shared(self) -> bool:
        now = self._run.history.now
        left = [(each.key, sample.name) for sample in self._samples for each in sample._left_at(now)]
        all_gone = all(each.gone.holds(now) for each in self._samples)
        return all_gone and bool(left) and all(self._lineage.may_be_shared(*each) for each in left)

    def _find_shared(self) -> None:
        """With every sample gone, a canary shows what the controller makes anew for each."""
        undecided = {each.name: each._undecided for each in self._samples}
        name, since = self._run.liveness.canary_name(), self._run.history.now
        self._companions.provide(name, again=True)
        try:
            canary = self._send_canary(name)
        except Unsettled:
            self._run.remarks.warn("no later sample became ready, so nothing was shown to be shared by all")
            for keys in undecided.values():
                self._lineage.rule_out_sharing(keys)
            return
        for keys in undecided.values():
            self._lineage.compare(keys, name, since)
        self._dismiss(canary)

    def _send_canary(self, name: str) -> Sample:
        try:
            canary = self._make(name, {})
        except Refused as refusal:
            raise Unsettled(f"{self.name} cannot be sent a canary: {refusal}") from None
        # What bears a canary's name breaks no silence, so the silence must be counted from here.
        self._run.history.record(Note(f"{self.name} is sent a canary"))
        self._await_ready(canary)
        return canary

    def _dismiss(self, canary: Sample) -> None:
        """How it goes is not judged."""
        with tolerating(404):
            canary.delete()
        self._run.waiter.until_true(canary.gone, timeouts.scaled(self.timeout_seconds))
        self._run.waiter.until_true(canary.has_no_dependents, self._run.liveness.quiet_seconds)
        self._run.history.act(Note(f"{self.name} has answered a canary"))

    def _causes(self) -> list[Fact]:
        return causes(self._run.history, self._actors, dict.fromkeys(each.key for each in self._samples))

    def _describe(self) -> Json | None:
        """Say beside the verdict which sample was tested: the first to be deleted."""
        deleted = {deletion.index: each for each in self._samples if (deletion := each._deletion)}
        sample = deleted[min(deleted)] if deleted else next(iter(self._samples), None)
        return sample._summary() if sample else None

    def _watch_what_it_has_made(self) -> None:
        """An installed controller does not write through the proxy, so its kinds must be searched for."""
        api, recorder = self.cluster.plane.api, self.cluster.recorder
        for kind in Discovery(api).stored_kinds:
            with suppress(*FAILURES):
                if any(recorder.owns(each) for each in api.stream(kind, self.cluster.namespace)):
                    self.cluster.watch(kind)
