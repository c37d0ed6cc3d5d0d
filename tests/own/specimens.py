"""Small operators, each with one flaw or one unusual habit. The argument names the class to run.

`Correct` gives each Queue a PriorityClass that nothing ties to it but a hash.
"""

import hashlib
import json
import os
import queue
import ssl
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, CRD, EVENT, NAMESPACE, POD, SECRET, SERVICE, Kind
from lastrites.kube.manifests import load_manifests
from lastrites.kube.watch import Watch

QUEUE = Kind("batch.example.com/v1", "Queue", "queues")
CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
JOB = Kind("batch/v1", "Job", "jobs")
WEBHOOKS = Kind(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    namespaced=False,
)
api = Api(load_kubeconfig(os.environ["KUBECONFIG"]))


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def log(level, message, **more):
    print(json.dumps({"level": level, "msg": message, **more}))


def may_read_metrics(token):
    """As controller-runtime asks."""
    review = api.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
    user = review["status"]["user"]
    asked = {"user": user.get("username", "nobody"), "groups": user.get("groups")}
    asked["nonResourceAttributes"] = {"verb": "get", "path": "/metrics"}
    answer = api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": asked})
    return answer["status"]["allowed"]


def serve_metric(line, *, guarded=False):
    class Metrics(BaseHTTPRequestHandler):
        def do_GET(self):
            token = self.headers.get("Authorization", "none").split()[-1]
            answer = f"200 OK\r\n\r\n{line()}" if not guarded or may_read_metrics(token) else "403 No\r\n\r"
            self.wfile.write(f"HTTP/1.0 {answer}\n".encode())

    threading.Thread(target=HTTPServer(("127.0.0.1", 8080), Metrics).serve_forever, daemon=True).start()


class Queue:
    def __init__(self, found):
        self.found, self.spec, meta = found, found["spec"], found["metadata"]
        self.name, self.namespace, self.uid = meta["name"], meta["namespace"], meta["uid"]
        self.hash, self.is_terminating = digest(self.uid), "deletionTimestamp" in meta
        self.owner = {"apiVersion": QUEUE.api_version, "kind": QUEUE.name, "name": self.name, "uid": self.uid}

    @property
    def finalizers(self):
        return self.found["metadata"].get("finalizers", [])

    def set_finalizers(self, finalizers):
        self.found = set_finalizers(QUEUE, self.found, finalizers)

    def report(self, **status):
        if not status.items() <= self.found.get("status", {}).items():
            self.found = api.patch(QUEUE, self.name, {"status": status}, self.namespace, "status")

    def get(self, kind, name):
        return api.get(kind, name, self.namespace)

    def ensure(self, kind, name, *, owned=False, labels=None, **fields):
        metadata = {"labels": labels, "ownerReferences": [self.owner] * owned}
        metadata |= {"namespace": self.namespace} if kind.namespaced else {}
        if not self.get(kind, name):
            api.create(kind.manifest(name, metadata, **({"value": 1} if kind == CLASS else fields)))

    def remove(self, kind, name):
        with tolerating(404):
            api.delete(kind, name, self.namespace)


def set_finalizers(kind, found, finalizers):
    meta = found["metadata"]
    change = {"metadata": {"finalizers": finalizers, "resourceVersion": meta["resourceVersion"]}}
    return api.patch(kind, meta["name"], change, meta["namespace"])


def queues_in(namespace):
    return [Queue(each) for each in api.items(QUEUE, namespace)]


class Correct:
    finalizer = "batch.example.com/specimen"
    watches = ()  # the kinds whose changes it takes to their owner

    def provide(self, it):
        it.ensure(CLASS, it.hash)

    def report(self, it):
        it.report(phase="Ready")

    def clean_up(self, it):
        it.remove(CLASS, it.hash)

    def has_gone(self, namespace):
        pass

    def reconcile(self, it):
        if not it.is_terminating:
            if self.finalizer and self.finalizer not in it.finalizers:
                it.set_finalizers([*it.finalizers, self.finalizer])
            self.provide(it)
            self.report(it)
        elif self.finalizer in it.finalizers:
            self.clean_up(it)
            it.set_finalizers([each for each in it.finalizers if each != self.finalizer])

    def failed(self, name, error, times):
        """Returns the pause before the next try."""
        log("error", "Reconciler error", name=name, error=str(error))
        return 0.2

    def run(self):
        work, failures, waiting = queue.Queue(), {}, set()

        def on_change(change, found):
            meta = found["metadata"]
            owners = [meta] if found["kind"] == QUEUE.name else meta.get("ownerReferences", [])
            for each in owners:
                work.put((each["name"], meta["namespace"]))

        def retry(key):
            waiting.discard(key)
            work.put(key)

        for kind in (*self.watches, QUEUE):
            Watch(api, kind, on_change, os.environ.get("ONLY", ""))
        while key := work.get():
            try:
                found = api.get(QUEUE, *key)
                self.reconcile(Queue(found)) if found else self.has_gone(key[1])
            except Exception as error:
                if key not in waiting:
                    failures[key] = failures.get(key, 0) + 1
                    is_a_race = getattr(error, "code", 0) == 409
                    waiting.add(key)
                    pause = 0 if is_a_race else self.failed(key[0], error, failures[key])
                    threading.Timer(pause, retry, [key]).start()


# Is it ready?


class TakesManySlowSteps(Correct):
    def provide(self, it):
        it.report(phase="Pending")
        for step in range(100):
            it.ensure(CONFIG_MAP, f"{it.hash}-{step}", owned=True)
            time.sleep(0.4)


class LogsOneError(Correct):
    has_logged = False

    def report(self, it):
        if not self.has_logged:
            self.has_logged = True
            log("error", "could not send the usage report", name=it.name, stacktrace="util.RequeueE")


class ComplainsOfOurProbes(Correct):
    def report(self, it):
        print("http: TLS handshake error from 127.0.0.1:4: client sent an HTTP request to an HTTPS server")
        print("http: TLS handshake error from 127.0.0.1:5: remote error: tls: bad certificate")


class FailsEveryReconcile(Correct):
    def report(self, it):
        raise FileNotFoundError("/templates/queue.conf")


class FailsWithLongPauses(FailsEveryReconcile):
    def failed(self, name, error, times):
        log("error", "rendering failed, will retry in 10m", error=str(error))
        return 600


class FailsAndOnlyWarns(Correct):
    def reconcile(self, it):
        super().reconcile(it)
        self.warn(it)
        raise FileNotFoundError

    def warn(self, it):
        about = it.owner | {"namespace": it.namespace}
        event = {
            "involvedObject": about,
            "type": "Warning",
            "reason": "NoTemplate",
            "message": "none is there",
        }
        api.create(EVENT.manifest(digest(str(time.time())), {"namespace": it.namespace}, **event))

    def report(self, it):
        pass

    def failed(self, name, error, times):
        return 0.3


class WarnsUntilItsRecorderIsMuted(FailsAndOnlyWarns):
    allowance = 25  # as client-go's

    def warn(self, it):
        while self.allowance:
            self.allowance -= 1
            super().warn(it)


class FailsInSilence(Correct):
    def report(self, it):
        api.patch(CLASS, it.hash, {"description": "in the making"})
        raise FileNotFoundError

    def failed(self, name, error, times):
        return 0.005 * 2**times


class FailsAndOnlyCounts(FailsEveryReconcile):
    errors = 0

    def failed(self, name, error, times):
        self.errors += 1
        return 0.2

    def run(self):
        serve_metric(
            lambda: f'controller_runtime_reconcile_errors_total{{controller="queue"}} {self.errors}',
            guarded=True,
        )
        super().run()


class QuotesItsPassword(Correct):
    def provide(self, it):
        it.ensure(SECRET, it.name, owned=True, stringData={"password": it.uid[::-1]})
        raise PermissionError(f"the password {it.uid[::-1]} is refused")


class PollsInItsCleanUp(Correct):
    """For longer than a check waits, and with no write."""

    began = None

    def clean_up(self, it):
        self.began = time.monotonic()
        time.sleep(6)
        self.began = None
        super().clean_up(it)

    def run(self):
        name = "workqueue_longest_running_processor_seconds"
        serve_metric(lambda: f"{name} {time.monotonic() - self.began if self.began else 0}")
        super().run()


class PollsAgainAfterAConflict(PollsInItsCleanUp):
    def clean_up(self, it):
        super().clean_up(it)
        time.sleep(0.6)  # its back-off
        api.patch(QUEUE, it.name, {"metadata": {"labels": {"changed": "meanwhile"}}}, it.namespace)


class HangsAfterEachReconcile(PollsInItsCleanUp):
    """Its one worker waits for a server, and hears of nothing. It never reads `deletionTimestamp`."""

    seconds, watches = 3.5, (CONFIG_MAP,)

    def reconcile(self, it):
        if not it.get(CONFIG_MAP, it.hash):
            it.ensure(CONFIG_MAP, it.hash, owned=True)
            self.report(it)
            self.began = time.monotonic()
            time.sleep(self.seconds)
            self.began = None


class HangsAndReportsNothing(HangsAfterEachReconcile):
    seconds = 60

    def report(self, it):
        pass


class NeverComesToWork(Correct):
    """As with a watch on a kind that is not installed."""

    def reconcile(self, it):
        pass

    def run(self):
        log("error", 'no matches for kind "Certificate"')
        super().run()


class NeverComesToWorkForAFinalizer(NeverComesToWork):
    """Which its samples have from the start, as a webhook would add it."""


class SaysReadyAndKeepsFailing(Correct):
    def report(self, it):
        super().report(it)
        raise FileNotFoundError("/templates/queue.conf")


class FallsBackToPending(Correct):
    def report(self, it):
        if "status" not in it.found:
            it.report(observedGeneration=1)
            time.sleep(0.1)
            it.report(phase="Pending")


# Is it shared?


class SharesAClass(Correct):
    """Its name has the very form of the others'."""

    def provide(self, it):
        it.ensure(CLASS, digest("everyone"))
        super().provide(it)


class SharesAClassAndServesOneQueue(SharesAClass):
    served = None

    def report(self, it):
        self.served = self.served or it.uid
        it.report(phase="Ready" if it.uid == self.served else "Pending")


class SharesAFamily(Correct):
    """A shared Secret owns a shared ConfigMap, and each Queue has a ConfigMap too."""

    def provide(self, it):
        it.ensure(SECRET, "store")
        if not it.get(CONFIG_MAP, "store"):
            uid = it.get(SECRET, "store")["metadata"]["uid"]
            owner = {"apiVersion": "v1", "kind": "Secret", "name": "store", "uid": uid}
            api.create(CONFIG_MAP.manifest("store", {"namespace": it.namespace, "ownerReferences": [owner]}))
        it.ensure(CONFIG_MAP, it.hash)
        self.remembered = it.hash

    def clean_up(self, it):
        it.remove(CONFIG_MAP, it.hash)


class SharesAFamilyAndForgets(SharesAFamily):
    remembered = "nothing"

    def clean_up(self, it):
        it.remove(CONFIG_MAP, self.remembered)


class LeaksBesideWhatOnlyTheFirstGets(Correct):
    first = None

    def provide(self, it):
        self.first = self.first or it.uid
        if self.first == it.uid:
            it.ensure(CONFIG_MAP, "welcome", owned=True)
        it.ensure(CONFIG_MAP, it.hash)


class LeaksWhatTheNextOneNeeds(Correct):
    def provide(self, it):
        it.ensure(CONFIG_MAP, "lock", data={"holder": it.hash})
        if it.get(CONFIG_MAP, "lock")["data"]["holder"] != it.hash:
            raise RuntimeError("another Queue holds the ConfigMap lock")


class ReportsOnATimer(Correct):
    """Some time after each start, whatever its Queues do. The first Queue is slow enough to see that."""

    has_reported = False

    def clean_up(self, it):
        while not self.has_reported and it.name.startswith("sample"):
            time.sleep(0.05)
        super().clean_up(it)

    def run(self):
        def report():
            with tolerating(409):
                api.create(CLASS.manifest("usage", value=1))
            self.has_reported = True

        threading.Timer(3, report).start()
        super().run()


class ServesItsOwnQueueLate(Correct):
    """It makes a Queue for itself, and that one's settings only when the first other Queue comes."""

    def run(self):
        with tolerating(409):
            api.create(QUEUE.manifest("house", {"namespace": "default"}, spec={}))
        super().run()

    def reconcile(self, it):
        if it.name != "house":
            house = Queue(api.get(QUEUE, "house", "default"))
            house.ensure(CONFIG_MAP, f"house-{it.spec['priority']}", owned=True)
            super().reconcile(it)


class SharesOneAndLeaksOne(SharesAClass):
    def clean_up(self, it):
        pass


class SharesOneAndLeaksANamedOne(SharesAClass):
    def provide(self, it):
        it.ensure(CLASS, it.name)
        super().provide(it)


class LeaksUnderAnyName(Correct):
    """No two of its names are alike, even in length."""

    made = 0

    def provide(self, it):
        if "status" not in it.found:
            self.made += 1
            it.ensure(CONFIG_MAP, "q" * 9 * self.made, labels={"instance": it.name})


class SharesFromItsFirstCleanUp(Correct):
    def clean_up(self, it):
        it.ensure(CLASS, "retired")
        super().clean_up(it)


class LeaksATombstone(Correct):
    def clean_up(self, it):
        it.ensure(CONFIG_MAP, it.hash)
        super().clean_up(it)


class FreesWhatIsShared(Correct):
    def provide(self, it):
        it.ensure(CONFIG_MAP, "settings")

    def clean_up(self, it):
        self.free(it.namespace)

    def free(self, namespace):
        if all(each.is_terminating for each in queues_in(namespace)):
            with tolerating(404):
                api.delete(CONFIG_MAP, "settings", namespace)


class FreesWhatIsSharedOnTheEvent(FreesWhatIsShared):
    finalizer = None

    def has_gone(self, namespace):
        self.free(namespace)


class FreesWhatIsSharedLate(FreesWhatIsSharedOnTheEvent):
    def has_gone(self, namespace):
        time.sleep(0.6)  # longer than the quiet window
        super().has_gone(namespace)


class RemovesItsEntry(Correct):
    def entry(self, it):
        return it.name

    def enter(self, it, value):
        it.ensure(CONFIG_MAP, "registry", data={"format": "1"})
        api.patch(CONFIG_MAP, "registry", {"data": {self.entry(it): value}}, it.namespace)

    def provide(self, it):
        self.enter(it, "open")

    def clean_up(self, it):
        with tolerating(403, 404):  # the registry has gone with its namespace
            self.enter(it, None)


class KeepsItsEntry(RemovesItsEntry):
    def clean_up(self, it):
        pass


class KeepsAHashedEntry(KeepsItsEntry):
    def entry(self, it):
        return it.hash


class RemovesItsShippedEntry(RemovesItsEntry):
    def entry(self, it):
        return it.hash

    def enter(self, it, value):
        api.patch(CONFIG_MAP, "settings", {"data": {self.entry(it): value}}, "queues")


class KeepsItsShippedEntry(RemovesItsShippedEntry):
    def clean_up(self, it):
        pass


class NotesTheLastOne(RemovesItsEntry):
    def entry(self, it):
        return "last"

    def provide(self, it):
        self.enter(it, it.name)

    def clean_up(self, it):
        pass


# Does it try again?


class RetriesInItsClient(Correct):
    """The client's own tries outlast several retry intervals."""

    def clean_up(self, it):
        for _ in range(8):
            with suppress(Refused):
                return super().clean_up(it)
            time.sleep(0.25)
        return super().clean_up(it)


class IgnoresWhatItsClientGaveUp(RetriesInItsClient):
    def clean_up(self, it):
        with suppress(Refused):
            super().clean_up(it)


class RetriesInTenMinutes(Correct):
    def failed(self, name, error, times):
        log("error", "Reconciler error, will retry in 10m", name=name, error=str(error))
        return 600


class NeverSaysWhenItRetries(Correct):
    def failed(self, name, error, times):
        super().failed(name, error, times)
        return 600


# What it owns.


class OwnsAndWatches(Correct):
    finalizer, watches = None, (CONFIG_MAP,)

    def provide(self, it):
        it.ensure(CONFIG_MAP, it.hash, owned=True)


class MakesItsDependentsAgain(OwnsAndWatches):
    def reconcile(self, it):
        self.provide(it)
        self.report(it)


class MakesThemAgainWithoutWatchingThem(MakesItsDependentsAgain):
    watches = ()


class OwnsOnATimer(OwnsAndWatches):
    def run(self):
        Watch(api, QUEUE, lambda change, found: None)
        while not time.sleep(4):
            for each in queues_in(""):
                with suppress(Refused):
                    self.reconcile(each)


class MakesThemAgainOnATimer(OwnsOnATimer, MakesItsDependentsAgain):
    pass


class RunsItsJobAgainUntilItHasFinished(Correct):
    finalizer, watches = None, (JOB,)

    def reconcile(self, it):
        if it.found.get("status", {}).get("phase") != "Succeeded":
            it.ensure(JOB, it.hash, owned=True, spec=it.spec["job"])
            it.report(phase="Succeeded" if it.get(JOB, it.hash)["status"].get("succeeded") else "Running")


class ServesOnlyALabelledNamespace(Correct):
    def reconcile(self, it):
        if api.get(NAMESPACE, it.namespace)["metadata"]["labels"].get("queues") == "served":
            super().reconcile(it)


class LeavesItsClaims(OwnsAndWatches):
    def provide(self, it):
        pod = {
            "metadata": {"labels": {"queue": it.hash}},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
        }
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        spec = {"selector": {"matchLabels": {"queue": it.hash}}, "template": pod}
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        it.ensure(Kind("apps/v1", "StatefulSet", "statefulsets"), it.name, owned=True, spec=spec)


class FailsBesideItsPod(Correct):
    def reconcile(self, it):
        it.ensure(POD, it.hash, owned=True, spec={"containers": [{"name": "work", "image": "work"}]})
        it.report(stage="error")


class MountsOneClaimOnTwoNodes(Correct):
    def reconcile(self, it):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        it.ensure(Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims"), "data", spec=claim)
        spec = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
        spec["containers"] = [
            {"name": "a", "image": "a", "volumeMounts": [{"name": "data", "mountPath": "/a"}]}
        ]
        for node in ("simulated-1", "simulated-2"):
            it.ensure(POD, node, owned=True, spec=spec | {"nodeName": node})
        it.report(phase="Pending")


class ReusesItsResult(Correct):
    finalizer = None

    def provide(self, it):
        if not it.get(SECRET, it.name):
            it.ensure(CONFIG_MAP, f"{it.name}-request", owned=True)
            it.ensure(SECRET, it.name)


class ReusesAndTrustsAName(ReusesItsResult):
    def provide(self, it):
        super().provide(it)
        it.ensure(CONFIG_MAP, it.name, owned=True)


class RollsOnlyOnceItsPodsAnswer(OwnsAndWatches):
    """A new Queue gets both members at once. One that has members gets no more until they answer."""

    def provide(self, it):
        if not it.get(SERVICE, it.name):
            it.ensure(SERVICE, it.name, owned=True, spec={"selector": {"a": "b"}, "ports": [{"port": 80}]})
            it.ensure(CONFIG_MAP, it.name, owned=True)
        elif it.get(SERVICE, it.name)["metadata"]["ownerReferences"] != [it.owner]:
            api.patch(SERVICE, it.name, {"metadata": {"ownerReferences": [it.owner]}}, it.namespace)
        with suppress(OSError), urlopen(f"http://{it.name}.{it.namespace}.svc"):
            it.ensure(CONFIG_MAP, it.name, owned=True)

    def report(self, it):
        it.report(phase="Pending")


class HasPods(Correct):
    def provide(self, it):
        it.ensure(SERVICE, it.name, owned=True, spec={"selector": {"a": "b"}, "ports": [{"port": 80}]})

    def ask(self, it, path):
        urlopen(f"http://{it.name}.{it.namespace}.svc/{path}").close()


class RestartsWhatItAdopts(HasPods):
    """Members that it takes over are restarted, and the Queue is ready once they answer."""

    def report(self, it):
        if it.get(SERVICE, it.name)["metadata"]["ownerReferences"] != [it.owner]:
            api.patch(SERVICE, it.name, {"metadata": {"ownerReferences": [it.owner]}}, it.namespace)
            it.report(phase="Pending")
        if it.found.get("status", {}).get("phase") == "Pending":
            self.ask(it, "health")
        super().report(it)


class DrainsItsPods(HasPods):
    def clean_up(self, it):
        self.ask(it, "drain")


class DrainsPodsThatItHasDeleted(DrainsItsPods):
    def clean_up(self, it):
        it.remove(SERVICE, it.name)
        super().clean_up(it)


class WatchesItsPodsAndNeverLetsGo(HasPods):
    def reconcile(self, it):
        if not it.is_terminating:
            super().reconcile(it)
        with suppress(OSError):
            self.ask(it, "health")


class DeregistersOutside(Correct):
    def clean_up(self, it):
        urlopen(Request(f"http://registry.example/{it.name}", method="DELETE")).close()


class AsksARegistryBeforeItLetsGo(Correct):
    def is_registered(self, it):
        with suppress(OSError), urlopen(f"http://registry.example/{it.name}") as answer:
            return answer.read() == b"registered"
        return True

    def reconcile(self, it):
        if not (self.is_registered(it) and it.is_terminating):
            super().reconcile(it)


class ReadsItsReferentsStatus(Correct):
    def report(self, it):
        if it.get(QUEUE, "parent")["status"]["capacity"] == 3:
            super().report(it)


# Hardships from people's reports.


class RefusesANegativePriority(Correct):
    def provide(self, it):
        if it.spec["priority"] >= 0:
            super().provide(it)

    def report(self, it):
        it.report(phase="Ready" if it.spec["priority"] >= 0 else "Invalid")


class DeletesWhatItNeverMade(RefusesANegativePriority):
    def clean_up(self, it):
        api.delete(CLASS, it.hash)


class WaitsForItsSecret(Correct):
    def provide(self, it):
        api.request("GET", SECRET.path(it.namespace, "key"))
        super().provide(it)


class FinalizesOnlyWhenReady(WaitsForItsSecret):
    def clean_up(self, it):
        if "status" not in it.found:
            raise LookupError("it has no status yet")
        super().clean_up(it)


class FollowsItsSpec(Correct):
    def wanted(self, it):
        return digest(f"{it.uid}{it.spec['priority']}")

    def provide(self, it):
        it.ensure(CLASS, self.wanted(it), labels={"queue": it.hash})

    def clean_up(self, it):
        for each in api.items(CLASS, labelSelector=f"queue={it.hash}"):
            it.remove(CLASS, each["metadata"]["name"])


class ForgetsItsFirstSpec(FollowsItsSpec):
    def clean_up(self, it):
        it.remove(CLASS, self.wanted(it))


class ServesByLabel(Correct):
    def reconcile(self, it):
        if it.found["metadata"]["labels"].get("served") == "yes":
            super().reconcile(it)


class KeepsAnInventory(Correct):
    """It learns what it has made only from its status, which it writes last."""

    def report(self, it):
        it.report(phase="Ready", made=it.hash)

    def clean_up(self, it):
        if made := it.found.get("status", {}).get("made"):
            it.remove(CLASS, made)


class ReportsMuchBeforeItWorks(KeepsAnInventory):
    def provide(self, it):
        for stage in () if "status" in it.found else range(8):
            it.report(phase="Pending", stage=stage)
        super().provide(it)


class GivesUpOnAStaleObject(KeepsAnInventory):
    """The same, but a crash is not even needed: it does not note what it made for one that is going."""

    def report(self, it):
        if not Queue(it.get(QUEUE, it.name)).is_terminating:
            super().report(it)


class NamesAClassAfterIt(Correct):
    def provide(self, it):
        it.ensure(CLASS, it.name)

    def clean_up(self, it):
        it.remove(CLASS, it.name)


class NeedsAShortName(SharesAClass):
    def provide(self, it):
        if len(it.name) > 15 or len(it.spec.get("className", "")) > 15:
            raise ValueError("a Service's name must be no more than 63 characters")
        super().provide(it)


class ProtectsItsSecret(Correct):
    def provide(self, it):
        if not (secret := it.get(SECRET, "key"))["metadata"].get("finalizers"):
            set_finalizers(SECRET, secret, [self.finalizer])

    def is_last(self, it):
        return all(each.is_terminating for each in queues_in(it.namespace))

    def clean_up(self, it):
        if self.is_last(it) and (secret := it.get(SECRET, "key")):
            set_finalizers(SECRET, secret, [])


class ProtectsItsSecretAndOwns(ProtectsItsSecret):
    def provide(self, it):
        super().provide(it)
        it.ensure(CONFIG_MAP, it.hash, owned=True)


class CountsTerminatingUsers(ProtectsItsSecret):
    def is_last(self, it):
        return len(queues_in(it.namespace)) == 1


class WaitsWhilePaused(Correct):
    def reconcile(self, it):
        if not it.spec.get("paused"):
            super().reconcile(it)


class NeverResumes(Correct):
    paused = frozenset()

    def reconcile(self, it):
        self.paused |= {it.uid} if it.spec.get("paused") and it.is_terminating else set()
        if it.uid not in self.paused:
            super().reconcile(it)


class LetsGoWhilePaused(Correct):
    def clean_up(self, it):
        if not it.spec.get("paused"):
            super().clean_up(it)


class WaitsForASlowDependent(Correct):
    def provide(self, it):
        if not it.get(CONFIG_MAP, it.name):
            metadata = {"namespace": it.namespace, "finalizers": ["batch.example.com/slow"]}
            api.create(CONFIG_MAP.manifest(it.name, metadata))

    def clean_up(self, it):
        if it.get(CONFIG_MAP, it.name):
            it.remove(CONFIG_MAP, it.name)
            time.sleep(1.5)
            set_finalizers(CONFIG_MAP, it.get(CONFIG_MAP, it.name), [])


class GuardsDeletions(SharesFromItsFirstCleanUp):
    """Its webhook must agree to each, and lets no namespace go."""

    def run(self):
        self.serve()
        super().run()

    def allows(self, kind):
        return kind != NAMESPACE.name

    def serve(self):
        allows = self.allows

        class Review(BaseHTTPRequestHandler):
            def do_POST(self):
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                asked = review.pop("request")
                answer = {"uid": asked["uid"], "allowed": allows(asked["kind"]["kind"])}
                body = json.dumps(review | {"response": answer | {"status": {"message": "it has Queues"}}})
                self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{body}".encode())

        tls, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), HTTPServer(("127.0.0.1", 9443), Review)
        tls.load_cert_chain("/certs/tls.crt", "/certs/tls.key")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()


class CleansUpOnTheEvent(Correct):
    finalizer = None

    def provide(self, it):
        it.ensure(CONFIG_MAP, it.name)
        self.name = it.name

    def has_gone(self, namespace):
        api.delete(CONFIG_MAP, self.name, namespace)


class AdmitsNothingAtFirst(GuardsDeletions):
    """What it needs for that is made only once it has been asked."""

    provide, clean_up = Correct.provide, Correct.clean_up

    def allows(self, kind):
        if kind == QUEUE.name and not api.get(CLASS, "default-queue"):
            threading.Timer(0.1, api.create, [CLASS.manifest("default-queue", value=1)]).start()
            return False
        return True


class OnlyGuardsDeletions(GuardsDeletions):
    def run(self):
        self.serve()
        threading.Event().wait()


class HasTheOldFinalizer(Correct):
    finalizer = "batch.example.com/old"


class RemovesTheOldFinalizer(Correct):
    def reconcile(self, it):
        if not it.is_terminating and HasTheOldFinalizer.finalizer in it.finalizers:
            it.set_finalizers([self.finalizer])
        super().reconcile(it)


class MakesItsOwnCrd(OwnsAndWatches):
    def run(self):
        with tolerating(409):
            api.create(load_manifests(Path(__file__).with_name("crd.yaml"))[0])
            sys.exit("the kind is not served yet")
        while True:
            with tolerating(404):
                api.items(QUEUE)
                break
        super().run()


class MakesAKeyForAnotherPod(Correct):
    def run(self):
        with tolerating(409):
            key = api.create(SECRET.manifest("key", {"namespace": "queues"}))
            time.sleep(2)  # a key is made in silence
            api.update(key | {"stringData": {"key": "made at last"}})
        super().run()


class ExitsWithoutItsKey:
    def run(self):
        if not Path("/keys/key").exists():
            sys.exit("there is no key")
        HTTPServer(("127.0.0.1", 8080), BaseHTTPRequestHandler).serve_forever()


class RegistersAWebhook(Correct):
    """For a kind that nothing here touches, so that it needs no server."""

    owners = ()

    def run(self):
        rule = {"apiGroups": ["none.example"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
        hook = {"name": "guard.batch.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
        hook |= {"clientConfig": {"service": {"name": "queues", "namespace": "queues"}}, "rules": [rule]}
        with tolerating(409):
            api.create(WEBHOOKS.manifest("queue-guard", {"ownerReferences": self.owners}, webhooks=[hook]))
        super().run()


class TiesItsWebhookToItsRole(RegistersAWebhook):
    def run(self):
        uid = api.get(CLUSTER_ROLE, "queues")["metadata"]["uid"]
        self.owners = [
            {"apiVersion": CLUSTER_ROLE.api_version, "kind": "ClusterRole", "name": "queues", "uid": uid}
        ]
        super().run()


class TiesItsWebhookToWhatStays(RegistersAWebhook):
    def run(self):
        with tolerating(409):
            api.create(CLASS.manifest("queue-settings", value=1))
        uid = api.get(CLASS, "queue-settings")["metadata"]["uid"]
        self.owners = [
            {"apiVersion": CLASS.api_version, "kind": CLASS.name, "name": "queue-settings", "uid": uid}
        ]
        super().run()


class TiesItsWebhookToItsCrd(RegistersAWebhook):
    def run(self):
        name = f"{QUEUE.plural}.{QUEUE.group}"
        uid = api.get(CRD, name)["metadata"]["uid"]
        self.owners = [{"apiVersion": CRD.api_version, "kind": CRD.name, "name": name, "uid": uid}]
        super().run()


class PinsItsSettings(Correct):
    def run(self):
        if not (settings := api.get(CONFIG_MAP, "settings", "queues"))["metadata"].get("finalizers"):
            set_finalizers(CONFIG_MAP, settings, [self.finalizer])
        super().run()


class KnowsOnlyItsOwnInstallation(Correct):
    def installation(self):
        return api.get(CONFIG_MAP, "settings", "queues")["metadata"]["uid"]

    def report(self, it):
        it.report(phase="Ready", servedBy=self.installation())

    def reconcile(self, it):
        if it.found.get("status", {}).get("servedBy") in (None, self.installation()):
            super().reconcile(it)


if __name__ == "__main__":
    globals()[sys.argv[-1]]().run()
