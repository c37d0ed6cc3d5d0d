"""What a scenario about a user's own controller works with."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from lastrites.contract.causes import causes
from lastrites.contract.outside import OutsideWork
from lastrites.contract.readiness import Readiness
from lastrites.contract.reconciles import Reconciles
from lastrites.contract.referents import rehearse
from lastrites.contract.sample import Sample
from lastrites.contract.samples import Samples
from lastrites.contract.sharing import Sharing
from lastrites.contract.template import Template
from lastrites.deploy.controller import Controller
from lastrites.deploy.installation import Installation
from lastrites.errors import BadInput, LastritesError
from lastrites.facts.objects import controller_finalizers
from lastrites.history.conditions import Condition, Fact, Scan, all_of
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import NAMESPACE, Json, Kind
from lastrites.kube.manifests import blaming
from lastrites.scenario.builtin import wake_the_collector
from lastrites.scenario.cluster import Cluster

_GIVE_ITS_CRD = "Give its CRD with --crds, or with --manifests the object from which the operator makes one"


class Operator:
    """The running controller, its cluster, and the means to give it samples."""

    def __init__(self, cluster: Cluster) -> None:
        run = self.run = cluster.run
        self.name, self.cluster, self.timeout_seconds = run.subject.name, cluster, run.subject.timeout_seconds
        if not run.build.samples:
            raise BadInput(f"{self.name} has no sample, and the deletion contract needs one")
        *referents, sample = run.build.samples
        self.outside = OutsideWork(run)
        self.installation = Installation.of(run)
        self.samples = Samples(cluster, {each.name for each in self.controllers})
        self.reconciles = Reconciles(self.samples, self.installation)
        self.readiness = Readiness(self.samples, self.installation, self.reconciles)
        self.sharing = Sharing(self.samples, self.readiness, self.reconciles)
        run.liveness.activity.has_heartbeats = True
        self.kind = self._start_for(sample)
        self.template = Template(sample, referents, self._namespace(), run.build.sample_namespace)
        self._begin()

    @property
    def controllers(self) -> list[Controller]:
        return list(self.installation.controllers.values()) or [Controller(self.name, self.run)]

    @property
    def controller(self) -> Controller:
        return self.controllers[0]

    def create(self, name: str = "sample", **fields: Json) -> Sample:
        """A sample, once it is ready and the controller has settled. `spec=` replaces the file's spec."""
        return self.await_ready(self.submit(name, **fields))

    def submit(self, name: str = "sample", **fields: Json) -> Sample:
        """The same, without waiting."""
        template = replace(self.template, sample=self.template.sample | fields)
        return self.samples.submit(self.cluster.unique(name), template)

    def submit_again(self, name: str = "sample") -> Sample:
        """With new referents for any that have gone since the last sample."""
        return self.samples.submit(self.cluster.unique(name), self.template, again=True)

    def await_ready(self, sample: Sample, seconds: float | None = None) -> Sample:
        """For a sample whose way nothing has crossed."""
        self.readiness.await_ready(sample, seconds)
        history = self.run.history
        sample.undisturbed = history.now, sample.template
        if (answer := Scan(history, self.readiness.acted_on(sample), sample.since)).found():
            asked, answered = sample.revisions[0], history.entries[answer.moment - 1]
            self.run.liveness.saw_an_answer_after(answered.seconds - asked.seconds)
        return sample

    def reconciled(self, sample: Sample) -> Condition:
        """The controller has acted on the sample, which is ready as declared or else by its status."""
        return self.readiness.acted_on(sample) & self.readiness.says_ready(sample)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Every controller that lastrites started is killed, and started again after the block."""
        for controller in self.installation.controllers.values():
            controller.stop()
        yield
        self.installation.start_controllers()

    @property
    def watched_namespaces(self) -> set[str]:
        """Those in which it looks for samples. None means all."""
        proxy = self.cluster.plane.proxy
        watched = {
            it for each in self.controllers for it in proxy.namespaces_watched(each.name, self.kind.plural)
        }
        return set() if "" in watched else watched

    def _start_for(self, sample: Json) -> Kind:
        """An operator may make its own CRDs, so only then is an unknown kind no reason to stop at once."""
        api = self.cluster.api
        if api.serves(sample) or self.installation.may_make_crds:
            try:
                self.installation.start()
            except LastritesError as error:
                if api.serves(sample):
                    raise
                missing = f"there is no CRD for the kind {sample['kind']}"
                raise LastritesError(f"{missing}, and {error}\n{_GIVE_ITS_CRD}") from None
        with blaming(sample, remedy=_GIVE_ITS_CRD):
            return api.kind_of(sample)

    def _namespace(self) -> str:
        """For the samples: the scenario's, unless the operator watches only others."""
        cluster, watched = self.cluster, self.watched_namespaces
        if not watched or cluster.namespace in watched:
            return cluster.namespace
        if not cluster.plane.api.get(NAMESPACE, min(watched)):
            cluster.create(NAMESPACE.manifest(min(watched)))
        return min(watched)

    def _begin(self) -> None:
        run = self.run
        try:
            self._rehearse()
        except BadInput as refusal:
            if "webhook" not in str(refusal):
                raise
            # It may insist on something that the operator is still setting up, such as a default queue.
            run.liveness.await_quiet(run.liveness.retry_seconds, since=run.history.seconds)
            self._rehearse()
        run.liveness.canaries.append(self._sign_of_life)
        run.waiter.health_checks.append(lambda: wake_the_collector(self.cluster))
        run.lifetime.callback(self._let_it_finish)
        run.remarks.sample = self.samples.tested
        run.remarks.causes = lambda: causes(self.samples, self.samples.at_issue, self.readiness.failures)
        self.reconciles.is_at_work()  # a gauge that stands still shows only from a second reading
        run.liveness.await_quiet()  # what it does at its start, and for the referents, is done for no sample
        run.history.cursor = run.history.now
        self.readiness.ignore_errors_so_far()

    def _rehearse(self) -> None:
        template, name = self.template, self.cluster.unique("sample")
        self.samples.referents.provide(template, name)
        rehearse(self.cluster, template.sample, template.named(name), template.namespace)

    def _sign_of_life(self, name: str) -> Condition:
        """A canary would share whatever the sample's spec names, so it never lives beside one at work."""
        run, readiness = self.run, self.readiness
        readiness.watch_what_it_has_made()
        has_acted = any(readiness.acted_on(each).holds(run.history.now) for each in self.samples.all)
        if not (readiness.has_served or has_acted) and self.sharing.can_create(self.template):
            with self.sharing.canary(self.template):
                pass
        elif self.sharing.may_all_be_shared():
            self.sharing.compare()
        else:
            run.liveness.await_quiet(run.liveness.retry_seconds)
        return Condition(
            f"{self.name} is still ready",
            lambda moment: all(each.ready for each in self.controllers),
            lambda moment: [Fact(f"{each.name} is not ready") for each in self.controllers if not each.ready],
        )

    def _let_it_finish(self) -> None:
        """Clean-up strips finalizers, which leaks whatever they stand for. So the operator goes first."""
        run, present = self.run, [each for each in self.samples.all if not each.last_revision.deleted]
        if not (held := [each for each in present if controller_finalizers(each.latest)]):
            return
        run.waiter.while_waiting = None
        with suppress(LastritesError):  # the verdict has said what is wrong
            self.installation.start_controllers()
            for sample in held:
                with tolerating(404):
                    sample.release()
                    sample.delete()
            run.liveness.await_or_quiet(all_of(each.gone for each in held), run.liveness.retry_seconds)
