"""The full cluster: Pods run, volumes come and go, and a scenario can hold or fail each step."""

from contextlib import closing
from dataclasses import replace

import pytest

from lastrites import (
    Cluster,
    ControllerManager,
    Kind,
    Kubelet,
    Storage,
    eventually,
    let_time_pass,
    never,
    settle,
    timeouts,
)
from lastrites.environment.environment import Environment
from lastrites.history.entries import Write
from lastrites.kube.kinds import (
    ENDPOINTS,
    NODE,
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    POD,
    SERVICE,
    VOLUME_ATTACHMENT,
)
from lastrites.scenario.run import ScenarioRun
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES

FULL = replace(KUBERNETES, name="full", builtin_controllers="full", quiet_seconds=0.5)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
JOB = Kind("batch/v1", "Job", "jobs")
CONTAINER = {"name": "main", "image": "never-pulled.invalid/main"}
CLAIM = PERSISTENT_VOLUME_CLAIM.manifest(
    "data", spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
)
USER = POD.manifest(
    "user",
    spec={
        "containers": [CONTAINER | {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    },
)
WORK = JOB.manifest(
    "work",
    spec={"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [CONTAINER]}}},
)


@pytest.fixture(scope="module")
def environment():
    with closing(Environment(Settings())) as environment:
        environment.prepare([FULL])
        yield environment


def enter(run):
    cluster = Cluster(run)
    cluster.plane.await_builtin_controllers()
    return cluster


@pytest.fixture
def full(environment):
    with ScenarioRun(environment, FULL) as run:
        yield enter(run)


def test_what_kubernetes_makes_for_others_in_a_shared_namespace_is_not_the_scenarios(full):
    api, shared = full.plane.api, {"namespace": "default"}
    full.run.clusters.recorder().watch(ENDPOINTS, "default")
    api.create(SERVICE.manifest("theirs", shared, spec={"selector": {"a": "b"}, "ports": [{"port": 80}]}))
    timeouts.poll(lambda: api.get(ENDPOINTS, "theirs", "default"), 30, lambda: "it has no Endpoints")
    later = full.create(ENDPOINTS.manifest(full.unique("ours"), shared))
    assert [each.key for each in full.history.latest() if each.key.kind == "Endpoints"] == [later.key]


def test_a_large_deployment_becomes_available_and_goes(full):
    large = CONTAINER | {"resources": {"requests": {"cpu": "14", "memory": "54Gi"}}}
    labels = {"app": "web"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"initContainers": [CONTAINER | {"name": "first"}], "containers": [large]},
    }
    spec = {"replicas": 4, "selector": {"matchLabels": labels}, "template": template}
    deployment = full.create(DEPLOYMENT.manifest("web", spec=spec))
    eventually(deployment.has("status", "availableReplicas", value=4))
    deployment.delete(propagation="Foreground")
    eventually(deployment.gone & full.count(POD, 0, "at all", bool))
    refused = [each for each in full.history.entries if isinstance(each, Write) and each.code in (403, 422)]
    assert not refused


def test_a_job_completes_and_the_wait_for_its_controller_is_not_quiet(full):
    job = full.create(WORK)
    eventually(full.count(POD, 1, "that succeeded", lambda pod: pod["status"]["phase"] == "Succeeded"))
    settle()
    assert job.has_condition("Complete").holds(full.history.now)


def test_a_volume_is_provisioned_attached_detached_and_reclaimed(full):
    claim, pod = full.create_all([CLAIM, USER])
    eventually(pod.has_condition("Ready") & full.count(VOLUME_ATTACHMENT, 1, "at all", bool))
    volume = full.object(PERSISTENT_VOLUME, claim.latest["spec"]["volumeName"])
    claim.delete()
    pod.delete()
    eventually(pod.gone & claim.gone & volume.gone & full.count(VOLUME_ATTACHMENT, 0, "at all", bool))


def test_a_node_says_which_volumes_are_mounted_until_their_pod_has_stopped(full):
    def await_in_use(count):
        def in_use():
            return [
                it for node in full.plane.api.items(NODE) for it in node["status"].get("volumesInUse", [])
            ]

        timeouts.poll(lambda: len(in_use()) == count, 30, lambda: f"in use: {in_use()}")
        return in_use()

    stop = Kubelet(full).hold("stop")
    claim, pod = full.create_all([CLAIM, USER])
    eventually(pod.has_condition("Ready"))
    pod.delete()
    eventually(stop.fired)
    assert await_in_use(1) == [f"kubernetes.io/csi/csi.lastrites.example^pvc-{claim.uid}"]
    stop.release()
    await_in_use(0)


def test_each_step_of_a_volume_and_its_pod_waits_for_its_hold(full):
    kubelet, storage = Kubelet(full), Storage(full)
    provision, attach, detach, reclaim = map(storage.hold, ("provision", "attach", "detach", "reclaim"))
    start, stop = kubelet.hold("start", "user"), kubelet.hold("stop", "user")

    def passes_only_after(hold, sign):
        eventually(hold.fired)
        settle()
        assert not sign.holds(full.history.now)
        hold.release()
        eventually(sign)

    claim = full.create(CLAIM)
    passes_only_after(provision, claim.has("status", "phase", value="Bound"))
    volume, pod = full.object(PERSISTENT_VOLUME, claim.latest["spec"]["volumeName"]), full.create(USER)
    passes_only_after(attach, start.fired)
    passes_only_after(start, pod.has_condition("Ready"))
    claim.delete()
    pod.delete()
    passes_only_after(stop, pod.gone)
    passes_only_after(detach, reclaim.fired)
    passes_only_after(reclaim, volume.gone)


def test_each_step_can_fail_and_recovers_when_released(full):
    kubelet, storage = Kubelet(full), Storage(full)
    provision, attach, detach, reclaim = map(storage.fail, ("provision", "attach", "detach", "reclaim"))
    start, stop = kubelet.fail("start"), kubelet.fail("stop")

    def attachment_has(error):
        return full.count(VOLUME_ATTACHMENT, 1, f"with {error}", lambda found: error in found["status"])

    def shows(fault, sign):
        eventually(fault.fired & sign)
        fault.release()

    claim = full.create(CLAIM)
    shows(provision, claim.event("ProvisioningFailed"))
    eventually(claim.has("status", "phase", value="Bound"))
    volume, pod = full.object(PERSISTENT_VOLUME, claim.latest["spec"]["volumeName"]), full.create(USER)
    shows(attach, attachment_has("attachError"))
    shows(start, pod.where("cannot pull", lambda found: "ImagePullBackOff" in str(found["status"])))
    eventually(pod.has_condition("Ready"))
    claim.delete()
    pod.delete()
    shows(stop, pod.event("FailedKillPod") & pod.terminating)
    shows(detach, attachment_has("detachError"))
    shows(reclaim, volume.live)
    eventually(volume.gone)


def test_a_pod_that_is_deleted_before_it_starts_ends_as_failed(full):
    start = Kubelet(full).hold("start")
    _, pod = full.create_all(
        [CLAIM, USER | {"metadata": USER["metadata"] | {"finalizers": ["example.com/hold"]}}]
    )
    eventually(start.fired)
    pod.delete()
    eventually(pod.has("status", "phase", value="Failed"))


def test_a_job_whose_finish_is_held_and_then_failed_fails(full):
    finish = Kubelet(full).hold("finish")
    job = full.create(WORK)
    eventually(finish.fired)
    finish.fail()
    eventually(job.has_condition("Failed"))
    with pytest.raises(ValueError, match="no step run, only start, finish, stop"):
        Kubelet(full).hold("run")


def test_nothing_binds_while_the_controller_manager_is_stopped(full):
    manager = ControllerManager(full)
    manager.stop()
    claim = full.create(CLAIM)
    never(claim.has("spec", "volumeName"))
    manager.start()
    eventually(claim.has("spec", "volumeName"))


@pytest.mark.parametrize("by_force", [False, True])
def test_the_next_scenario_finds_it_as_new(environment, by_force):
    with ScenarioRun(environment, FULL) as run:
        first = enter(run)
        manager = first.plane.processes["kube-controller-manager"]
        claim, pod = first.create_all([CLAIM, USER])
        eventually(pod.has_condition("Ready"))
        assert run.waiter.until(
            lambda: any("volumesAttached" in each["status"] for each in first.api.items(NODE)), 20
        )
        if by_force:
            claim.delete()
            claim.strip_finalizers()
        cordoned, lost = (each for each in Kubelet.nodes if each != pod.latest["spec"]["nodeName"])
        first.api.patch(NODE, cordoned, {"spec": {"unschedulable": True}})
        first.api.delete(NODE, lost)
    with ScenarioRun(environment, FULL) as run:
        second = enter(run)
        assert second.plane is first.plane
        assert manager.running != by_force
        nodes = second.api.items(NODE)
        assert [(node["spec"], node["status"].get("volumesAttached")) for node in nodes] == [({}, None)] * 3
        assert not second.api.items(PERSISTENT_VOLUME) + second.api.items(VOLUME_ATTACHMENT)
        settle()
        idle_since = run.history.now
        let_time_pass(1, "an idle cluster is silent")
        assert [str(each) for each in run.history.entries[idle_since:] if isinstance(each, Write)] == []
