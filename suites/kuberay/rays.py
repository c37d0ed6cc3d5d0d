"""KubeRay's objects, in the words of a bug report. No Ray runs, so a RayJob never gets a result."""

from lastrites import Condition, Kind, Object, Operator, eventually, let_time_pass
from lastrites.history.conditions import occurred
from lastrites.history.entries import Entry, Write
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import POD, Json, dig

UPSTREAM = "https://github.com/ray-project/kuberay"
REDIS_FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"
CLEANUP_SECONDS = 5

RAY_CLUSTER = Kind("ray.io/v1", "RayCluster", "rayclusters")
RAY_JOB = Kind("ray.io/v1", "RayJob", "rayjobs")
JOB = Kind("batch/v1", "Job", "jobs")

_HEAD = {"containers": [{"name": "head", "image": "never-pulled.invalid/ray"}]}
_ONLY_A_HEAD = {"headGroupSpec": {"rayStartParams": {}, "template": {"spec": _HEAD}}}


class RayCluster(Object):
    @property
    def provisioned(self) -> Condition:
        return self.has_condition("RayClusterProvisioned")

    def has_heads(self, count: int) -> Condition:
        return self.cluster.count(POD, count, f"at the head of {self}", self._is_head)

    def head(self) -> Object:
        (head,) = self.cluster.present(POD, self._is_head)
        return Object.at(self.cluster, head)

    def outlast_cleanup(self) -> Condition:
        """Let its time for cleaning up Redis pass. Returns the sign that the operator still insists."""
        let_time_pass(CLEANUP_SECONDS + 1, "the time limit for cleaning up Redis is over")

        def is_refused(entry: Entry) -> bool:
            return isinstance(entry, Write) and entry.refused and entry.name == f"{self.name}-redis-cleanup"

        history = self.cluster.history
        claim = "the clean-up Job was refused after the time limit"
        insists = occurred(history, claim, is_refused, since=history.now)
        with tolerating(404):  # earlier refusals may have pushed its next retry minutes away
            self.annotate("lastrites.example/look-again", "now")
        return self.terminating & self.has_finalizer(REDIS_FINALIZER) & insists

    def _is_head(self, pod: Json) -> bool:
        labels = pod["metadata"].get("labels", {})
        return (labels.get("ray.io/cluster"), labels.get("ray.io/node-type")) == (self.name, "head")


class RayJob(Object):
    def is_in(self, status: str) -> Condition:
        return self.has("status", "jobDeploymentStatus", value=status)

    def ray_cluster(self) -> RayCluster:
        """Wait for it to be provisioned."""
        eventually(self.has("status", "rayClusterName"))
        cluster = RayCluster(self.cluster, RAY_CLUSTER, self.latest["status"]["rayClusterName"])
        eventually(cluster.provisioned)
        return cluster

    @property
    def submitter(self) -> Object:
        """Whichever Job has its name."""
        return Object(self.cluster, JOB, self.name)

    @property
    def has_its_own_submitter(self) -> Condition:
        def is_ours(job: Json) -> bool:
            return any(each["uid"] == self.uid for each in dig(job, "metadata", "ownerReferences") or [])

        return self.submitter.where(f"belongs to the new {self}", is_ours)


class Rays:
    def __init__(self, kuberay: Operator) -> None:
        self._cluster = kuberay.cluster

    def cluster(self, name: str = "ray", *, fault_tolerant: bool = False) -> RayCluster:
        """One that is provisioned. With fault tolerance, it allows 5 s for cleaning up its Redis."""
        redis = {"gcsFaultToleranceOptions": {"redisAddress": "redis.invalid:6379"}} if fault_tolerant else {}
        limit = {"annotations": {"ray.io/gcs-ft-deletion-timeout": str(CLEANUP_SECONDS)}}
        manifest = RAY_CLUSTER.manifest(name, limit if fault_tolerant else {}, spec=_ONLY_A_HEAD | redis)
        cluster = RayCluster.of(self._cluster.create(manifest))
        eventually(cluster.provisioned)
        return cluster

    def job(self, name: str = "work", *, borrows: Object | None = None, **spec: object) -> RayJob:
        """It makes a RayCluster of its own, unless it borrows one."""
        where: Json = (
            {"clusterSelector": {"ray.io/cluster": borrows.name}}
            if borrows
            else {"rayClusterSpec": _ONLY_A_HEAD}
        )
        spec = {"entrypoint": "python work.py", "submissionMode": "K8sJobMode", **where, **spec}
        return RayJob.of(self._cluster.create(RAY_JOB.manifest(name, spec=spec)))
