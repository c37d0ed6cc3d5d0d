"""Kueue's objects, in the words of a bug report."""

import yaml

from lastrites import Condition, Kind, Object, Operator, eventually
from lastrites.environment.simulated.kubelet import KEEP_RUNNING
from lastrites.kube.kinds import CONFIG_MAP, POD, Json

UPSTREAM = "https://github.com/kubernetes-sigs/kueue"
IN_USE = "kueue.x-k8s.io/resource-in-use"

_API = "kueue.x-k8s.io/v1beta2"
CLUSTER_QUEUE = Kind(_API, "ClusterQueue", "clusterqueues", namespaced=False)
COHORT = Kind(_API, "Cohort", "cohorts", namespaced=False)
LOCAL_QUEUE = Kind(_API, "LocalQueue", "localqueues")
WORKLOAD = Kind(_API, "Workload", "workloads")
JOB = Kind("batch/v1", "Job", "jobs")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")

_FLAVOR = "plain"  # comes with the subject's sample
_QUEUE_NAME = "kueue.x-k8s.io/queue-name"


class Job(Object):
    @property
    def active(self) -> Condition:
        return self.has("spec", "suspend", value=False) & self.has("status", "active")

    @property
    def running(self) -> Condition:
        return self.has("spec", "suspend", value=False) & self.has("status", "ready")

    @property
    def suspended(self) -> Condition:
        return self.has("spec", "suspend", value=True)

    def only(self, kind: Kind) -> Object:
        """Wait for its one Workload or Pod."""
        eventually(self.cluster.count(kind, 1, f"of {self}", self._owns))
        (found,) = self.cluster.present(kind, self._owns)
        return Object.at(self.cluster, found)

    def _owns(self, found: Json) -> bool:
        return any(each["uid"] == self.uid for each in found["metadata"].get("ownerReferences", []))


class Queues:
    """Each ClusterQueue has a LocalQueue of its name, through which work reaches it."""

    def __init__(self, kueue: Operator) -> None:
        self._kueue, self.cluster = kueue, kueue.cluster
        self.cluster.watch(WORKLOAD, POD)

    def configure(self, **settings: Json) -> None:
        """Restart Kueue with these additions to the configuration that it ships with."""
        api, run = self.cluster.plane.api, self.cluster.run
        run.needs_own_subject("change Kueue's configuration")
        name, namespace, file = "kueue-manager-config", "kueue-system", "controller_manager_config.yaml"
        shipped = api.request("GET", CONFIG_MAP.path(namespace, name))["data"][file]
        run.lifetime.callback(api.patch, CONFIG_MAP, name, {"data": {file: shipped}}, namespace)
        changed = yaml.safe_dump(yaml.safe_load(shipped) | settings)
        api.patch(CONFIG_MAP, name, {"data": {file: changed}}, namespace)
        self._kueue.controller.restart()

    def cohort(self, name: str, *, parent: Object | None = None, cpu: int = 0) -> Object:
        spec = ({"parentName": parent.name} if parent else {}) | (_quota(cpu) if cpu else {})
        return self.cluster.create(COHORT.manifest(self.cluster.unique(name), spec=spec))

    def cluster_queue(self, name: str = "queue", *, cpu: int = 1, cohort: Object | None = None) -> Object:
        """One that is ready for work."""
        name = self.cluster.unique(name)
        spec = {"namespaceSelector": {}, **_quota(cpu)} | ({"cohortName": cohort.name} if cohort else {})
        queue, local = self.cluster.create_all(
            [CLUSTER_QUEUE.manifest(name, spec=spec), LOCAL_QUEUE.manifest(name, spec={"clusterQueue": name})]
        )
        eventually(queue.has_condition("Active") & local.has_condition("Active"))
        return queue

    def job(self, name: str, queue: Object, annotations: dict[str, str] | None = None, **spec: int) -> Job:
        """Each of its Pods asks for 1 CPU, and runs until it is told to end."""
        template = {"metadata": {"annotations": {KEEP_RUNNING: "true"}}, "spec": _pod_spec(1, "Never")}
        metadata = {"labels": {_QUEUE_NAME: queue.name}, "annotations": annotations or {}}
        return Job.of(self.cluster.create(JOB.manifest(name, metadata, spec={"template": template, **spec})))

    def workload(self, name: str, queue: Object, *, cpu: int = 1) -> Object:
        pods = {"name": "main", "count": 1, "template": {"spec": _pod_spec(cpu, "Never")}}
        return self.cluster.create(WORKLOAD.manifest(name, spec={"queueName": queue.name, "podSets": [pods]}))

    def stateful_set(self, name: str, *, owner: Object | None = None, queue: Object | None = None) -> Object:
        """It has a Pod only if it is in a queue."""
        owners = [owner.owner_reference(controller=True)] if owner else []
        metadata = {"ownerReferences": owners, "labels": {_QUEUE_NAME: queue.name} if queue else {}}
        template = {"metadata": {"labels": {"app": name}}, "spec": _pod_spec(1, "Always")}
        spec = {
            "replicas": 1 if queue else 0,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        }
        return self.cluster.create(STATEFUL_SET.manifest(name, metadata, spec=spec))

    def catch_up_with_cluster_queues(self) -> Object:
        """Return a new one, once Kueue has seen every change to the others. It has one worker for them."""
        return self.cluster_queue(self.cluster.run.liveness.canary_name())

    def catch_up_with_stateful_sets(self) -> None:
        """Return once Kueue's cache has every change to one so far."""
        queue = self.catch_up_with_cluster_queues()
        self.stateful_set(queue.name, queue=queue)
        eventually(queue.has("status", "admittedWorkloads"))


def _quota(cpu: int) -> Json:
    flavor = {"name": _FLAVOR, "resources": [{"name": "cpu", "nominalQuota": cpu}]}
    return {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]}


def _pod_spec(cpu: int, restart_policy: str) -> Json:
    container = {
        "name": "work",
        "image": "never-pulled.invalid/work",
        "resources": {"requests": {"cpu": cpu}},
    }
    return {"restartPolicy": restart_policy, "containers": [container]}
