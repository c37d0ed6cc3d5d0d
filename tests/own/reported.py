"""Faults from public reports, each rebuilt as its thread describes it. The argument names the class to run.

A PriorityClass stands for whatever the real operator makes and the garbage collector cannot remove.

These reports' faults are in specimens.py:

    Correct, uninstalled first   https://github.com/operator-framework/operator-sdk/issues/3967
    DeletesWhatItNeverMade       https://github.com/mariadb-operator/mariadb-operator/issues/172
    ForgetsItsFirstSpec          https://github.com/fluxcd/flux2/issues/1005
    MakesItsDependentsAgain      https://github.com/dragonflydb/dragonfly-operator/issues/408
    PinsItsSettings              https://github.com/apecloud/kubeblocks/issues/8814
    RegistersAWebhook            https://github.com/cloudfoundry-incubator/quarks-operator/issues/1196
    TiesItsWebhookToWhatStays    https://github.com/kai-scheduler/KAI-Scheduler/issues/751
"""

import sys

from specimens import CLASS, QUEUE, Correct, Queue, api, queues_in, set_finalizers

from lastrites.kube.kinds import CONFIG_MAP, SECRET, Kind

ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")


class SavesItsFinalizerLast(Correct):
    """https://github.com/outscale/cluster-api-provider-outscale/issues/917"""

    def reconcile(self, it):
        if not it.is_terminating:
            self.provide(it)
        super().reconcile(it)


class TakesAnyRunForTheFinalizers(Correct):
    """https://github.com/operator-framework/operator-sdk/issues/4909"""

    def report(self, it):
        it = Queue(it.get(QUEUE, it.name))
        if it.is_terminating:
            it.set_finalizers([each for each in it.finalizers if each != self.finalizer])
        else:
            super().report(it)


class ValidatesBeforeItFinalizes(Correct):
    """https://github.com/splunk/splunk-operator/issues/654"""

    def reconcile(self, it):
        if not it.is_terminating and self.finalizer not in it.finalizers:
            it.set_finalizers([*it.finalizers, self.finalizer])
        if it.spec["priority"] < 0:
            it.report(phase="Error")
            raise ValueError("the priority is negative")
        super().reconcile(it)


class ActsAsAnAccount(Correct):
    """https://github.com/fluxcd/helm-controller/issues/270
    https://github.com/fluxcd/helm-controller/issues/554
    """

    def impersonate(self, it):
        if not it.get(ACCOUNT, "deployer"):
            raise LookupError("there is no ServiceAccount to act as")

    def provide(self, it):
        self.impersonate(it)
        super().provide(it)

    def clean_up(self, it):
        self.impersonate(it)
        super().clean_up(it)


class ServesBeforeItFinalizes(Correct):
    """https://github.com/epam/edp-keycloak-operator/issues/62"""

    def provide(self, it):
        it.ensure(SECRET, it.hash, owned=True)
        super().provide(it)

    def clean_up(self, it):
        self.provide(it)
        super().clean_up(it)


class ForgetsTheProject(Correct):
    """https://github.com/argoproj/argo-cd/issues/23008

    Every other Queue uses the one named project, which is looked at only when it changes itself.
    """

    def reconcile(self, it):
        if it.name != "project":
            super().reconcile(it)
        elif it.is_terminating and len(queues_in(it.namespace)) == 1:
            it.set_finalizers([])


class GuardsItsSourceUntilReady(Correct):
    """https://github.com/kubernetes-csi/external-snapshotter/issues/764"""

    def provide(self, it):
        if it.spec["priority"] < 0:
            if not (source := it.get(SECRET, "key"))["metadata"].get("finalizers"):
                set_finalizers(SECRET, source, [self.finalizer])
            it.report(phase="Error")
            raise ValueError("the priority is negative")

    def clean_up(self, it):
        others = [
            each for each in queues_in(it.namespace) if each.uid != it.uid and each.spec["priority"] < 0
        ]
        if it.spec["priority"] < 0 and not others and (source := it.get(SECRET, "key")):
            set_finalizers(SECRET, source, [])


class CountsWhatItsUsersOwn(Correct):
    """https://github.com/crossplane-contrib/provider-sql/issues/398

    Each Queue owns a record of its use, and the Secret is free once there is none.
    """

    def provide(self, it):
        if not (secret := it.get(SECRET, "key"))["metadata"].get("finalizers"):
            set_finalizers(SECRET, secret, [self.finalizer])
        it.ensure(CONFIG_MAP, it.hash, owned=True, labels={"uses": "key"})

    def free_if_unused(self, it):
        if not api.items(CONFIG_MAP, it.namespace, labelSelector="uses") and (
            secret := it.get(SECRET, "key")
        ):
            set_finalizers(SECRET, secret, [])

    def clean_up(self, it):
        self.free_if_unused(it)
        if not it.get(SECRET, "key"):
            raise LookupError("there is no Secret to sign in with")
        it.remove(CONFIG_MAP, it.hash)
        self.free_if_unused(it)


class DeletesByTheInstanceLabel(Correct):
    """https://github.com/apecloud/kubeblocks/issues/9860"""

    def clean_up(self, it):
        for each in api.items(CLASS, labelSelector=f"app.kubernetes.io/instance={it.name}"):
            it.remove(CLASS, each["metadata"]["name"])
        super().clean_up(it)


class DroppedItsFinalizer(Correct):
    """https://github.com/rancher/elemental-operator/issues/391"""

    finalizer = None

    def provide(self, it):
        it.ensure(SECRET, it.hash, owned=True)


class StillHadItsFinalizer(DroppedItsFinalizer):
    finalizer = Correct.finalizer


class SkipsOlderObjects(Correct):
    """https://github.com/elastic/cloud-on-k8s/issues/1384"""

    release = 2

    def report(self, it):
        it.report(phase="Ready", release=self.release)

    def reconcile(self, it):
        if it.found.get("status", {}).get("release", self.release) >= self.release:
            super().reconcile(it)


class MadeOlderObjects(SkipsOlderObjects):
    release = 1


if __name__ == "__main__":
    globals()[sys.argv[-1]]().run()
